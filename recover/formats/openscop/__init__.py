"""OpenScop, as Clan, Pluto and Clay write it."""
