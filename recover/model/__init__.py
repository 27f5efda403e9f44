"""Rows, schedules, steps, scripts and kernels: plain values, with no isl and no I/O."""
