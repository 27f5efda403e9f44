"""Front ends, which lower C, MLIR and PyDSL into the IR."""
