"""The memory functions of the C library, as arrays and loops."""
