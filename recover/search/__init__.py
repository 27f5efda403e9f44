"""Finding short scripts, and bounds on how short one can be."""
