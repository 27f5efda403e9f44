"""PyDSL, the Python front end of PolyMorphous. A file is parsed, and never run or imported."""
