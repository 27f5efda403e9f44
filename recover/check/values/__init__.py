"""Value-based equivalence, for programs that keep the same values in other places."""
