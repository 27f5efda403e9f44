"""The loops that run a schedule, as plain values that any writer can print."""
