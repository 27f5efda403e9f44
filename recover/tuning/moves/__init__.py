"""The planner that starts from isl's schedules, and improves them nest by nest."""
