"""Where a script may end if only the target's loops and order are asked for."""
