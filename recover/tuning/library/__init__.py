"""Scripts that worked, and the planner that carries them over to nests that look alike."""
