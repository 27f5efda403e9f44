"""C and affine MLIR from a schedule; compiling, running and timing it."""
