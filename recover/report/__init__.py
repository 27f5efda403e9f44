"""Results for people: terminal, HTML and tables."""

JSON_VERSION = 1
"""Of every command's JSON. Keys may be added; it goes up if one is removed or changes meaning."""
