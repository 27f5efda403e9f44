"""Schedule reconstruction: one schedule for each statement, from its copies in generated code."""
