"""Lowering OpenMP's constructs to concurrent loops, locks, and statements that run together."""
