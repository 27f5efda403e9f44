"""The search for an input on which a target goes wrong. `check.witnesses` confirms each one."""
