"""Row steps: the search for them, and a bound on their number."""
