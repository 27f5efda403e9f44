"""Lowering declarations: their types, their initializers, and the names that they enter."""
