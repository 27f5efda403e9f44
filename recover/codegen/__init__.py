"""Code generation: the loops of a schedule, written as C or MLIR."""
