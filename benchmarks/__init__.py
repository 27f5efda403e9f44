"""Measurements and sweeps. A package, so that tests find it before the one that xDSL installs."""
