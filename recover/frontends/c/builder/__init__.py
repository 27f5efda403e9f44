"""What all of lowering shares: its state, the parser, and C's operators and types on the IR."""
