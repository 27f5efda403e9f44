"""Affine MLIR, as Polygeist and `mlir-opt` print it."""
