"""The checker. It alone constructs `Proved`; docs/soundness.md numbers its obligations."""
