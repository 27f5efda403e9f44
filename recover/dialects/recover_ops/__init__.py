"""`--ops recover`: one op for each step, so that every script can be written and read back."""
