"""The search for a verdict on whole functions. It only proposes: `check.functions` decides."""
