"""What the mark `pack` stands for: buffers, their layouts, and the statements that copy."""
