"""Compiling two programs as they are written, and calling both on the same data."""
