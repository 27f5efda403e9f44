"""Loops as MLIR, alone or in the place of a region of a function."""
