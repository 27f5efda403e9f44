"""Other tools' script languages, each with its reader, interpreter and writer."""
