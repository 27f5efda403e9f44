"""isl's notations: union maps, schedule trees, and the sets and maps that other files quote."""
