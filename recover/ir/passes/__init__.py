"""Passes: functions from IR to IR that keep the meaning of a sequential run."""
