"""An interpreter of the IR, with C's semantics. `machine.Machine` is the way in."""
