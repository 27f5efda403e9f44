"""Splits, Fuses and Reorders: the search for them, and a bound on their number."""
