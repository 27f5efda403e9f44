"""The largest inputs that recover takes. docs/limits.md explains each."""

FILE_BYTES = 64 * 2**20
PYTHON_CHARACTERS = 2**20
STATEMENTS = 10_000
LOOP_DEPTH = 64
FLAT_ROWS = 256
NESTING = 64
COEFFICIENT = 2**64
DOMAIN_PARTS = 256
SCRIPT_STEPS = 100_000
ISL_OPERATIONS = 20_000_000
ISL_COVER_OPERATIONS = 1_000_000
# Solving for a variable makes isl's numbers grow, so each operation takes longer than the last.
ISL_SOLVING_OPERATIONS = 30_000
VARIABLES = 512
CONSTRAINTS = 2048
ROW_TERMS = 512
FLOOR_NESTING = 5
KNOBS = 64
KNOB_OPTIONS = 4096
CONSTRAINT_OPERATORS = 128
COUNTING_STEPS = 2_000_000
TREE_DEPTH = 160
UNSOLVED_VARIABLES = 6
BODY_OPERATIONS = 10_000
RANGE_ELEMENTS = 64
TYPE_BOUND = 2**30
"""Bounds this large come from the range of a C type, and say nothing about the kernel."""
