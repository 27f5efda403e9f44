"""`--ops upstream`: a payload and a transform sequence that stock `mlir-opt` runs."""
