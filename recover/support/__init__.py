"""Errors, limits, the clock, and small helpers for text."""
