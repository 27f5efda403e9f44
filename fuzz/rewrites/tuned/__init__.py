"""Plain kernels, and what people make of them by hand."""
