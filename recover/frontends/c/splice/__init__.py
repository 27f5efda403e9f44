"""What it takes to put new loops in a region's place, in the author's own text."""
