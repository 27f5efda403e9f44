"""Questions that isl answers: order, dependences, repairs, footprints."""
