"""Parsers for the text of rows, conditions, formulas and scripts."""

PARAMETERS_LINE = "# parameters:"
