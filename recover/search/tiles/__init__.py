"""Tile and Untile: reading how a target was tiled, and pricing each reading."""
