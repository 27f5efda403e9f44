"""Compiling a kernel, to compare two schedules of it or to time them."""
