"""Loops as C, alone or in the place of a region of a file."""
