"""Fuzzing of the readers: `python -m fuzz --help`."""
