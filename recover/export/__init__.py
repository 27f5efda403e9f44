"""Scripts for other compilers."""
