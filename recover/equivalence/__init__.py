"""Which instance of the target is which of the source, for every notation."""
