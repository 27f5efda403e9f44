"""The polyhedral model: rows, domains, schedules, and the bridge to isl."""
