"""Dependences, dataflow, live ranges and reductions: what an order must keep."""
