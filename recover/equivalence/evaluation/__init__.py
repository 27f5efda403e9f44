"""Working out what a kernel's model computes at given sizes. No code of the user's is run."""
