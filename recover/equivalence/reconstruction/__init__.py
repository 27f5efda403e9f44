"""One schedule for each statement, from the many copies of it that generated code has."""
