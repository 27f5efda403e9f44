"""What became of each loop nest, in the field's words. It goes by the two schedules alone."""
