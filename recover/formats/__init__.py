"""One module per notation, its reader beside its writer."""
