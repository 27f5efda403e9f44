"""PyDSL's `transform_seq`: PolyMorphous's ops, spelled as calls in Python."""
