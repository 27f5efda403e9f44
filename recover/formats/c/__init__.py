"""C: the static control parts of a file, and the file again with new loops in their place."""
