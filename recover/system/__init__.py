"""Files, outside tools and worker processes."""
