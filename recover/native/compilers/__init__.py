"""Asking clang's Polly or GCC's Graphite what it makes of a file, in the file's own names."""
