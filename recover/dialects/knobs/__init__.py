"""Knobs as `transform.tune.knob`, and constraints as `transform.smt.constrain_params`."""
