"""The search for an input on which a target goes wrong. `confirmation` confirms each one."""
