"""SCoP detection and extraction: from the IR to the polyhedral model."""
