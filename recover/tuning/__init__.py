"""Timing scripts step by step, and searching their knobs."""
