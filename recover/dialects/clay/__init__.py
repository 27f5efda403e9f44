"""Scripts for Clay (Bastoul, Poudroux, Zinenko and others), which transforms OpenScop files."""
