"""Scripts whose every prefix is a legal schedule. `script.legal_script` is the entry."""
