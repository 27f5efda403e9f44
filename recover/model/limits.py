"""The largest inputs that recover takes. docs/limits.md explains each."""

FILE_BYTES = 64 * 2**20
STATEMENTS = 10_000
LOOP_DEPTH = 64
FLAT_ROWS = 256
NESTING = 64
COEFFICIENT = 2**64
DOMAIN_PARTS = 256
SCRIPT_STEPS = 100_000
ISL_OPERATIONS = 20_000_000
