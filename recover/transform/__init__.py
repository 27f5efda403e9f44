"""Steps, scripts, knobs, and their parsers."""
