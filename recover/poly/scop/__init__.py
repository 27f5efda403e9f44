"""Static control parts: what statements access and compute, and what is found about them."""
