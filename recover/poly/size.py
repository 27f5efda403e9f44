"""The limits on one row, which every reader applies to what it builds."""

from itertools import islice

from recover.poly.row import Row
from recover.support import limits
from recover.support.errors import LimitError

TOO_LARGE = f"a coefficient is larger than the limit, 2^{limits.COEFFICIENT.bit_length() - 1}"
TOO_MANY_STATEMENTS = f"more statements than the limit, {limits.STATEMENTS}"
TOO_MANY_VARIABLES = f"more variables than the limit, {limits.VARIABLES}"
TOO_MANY_PARAMETERS = f"more parameters than the limit, {limits.VARIABLES}"


def within_limits(row: Row) -> Row:
    """The row, unless it is past a limit."""
    if next(islice(row.atoms(), limits.ROW_TERMS, None), None) is not None:
        raise LimitError(f"an expression has more terms than the limit, {limits.ROW_TERMS}")
    _check_depth_and_numbers(row, 0, 1)
    return row


def _check_depth_and_numbers(row: Row, depth: int, divisor: int) -> None:
    if depth > limits.FLOOR_NESTING:
        raise LimitError(f"floors nest deeper than the limit, {limits.FLOOR_NESTING}")
    if max(divisor, abs(row.constant), *(abs(w) for _, w in row.terms)) > limits.COEFFICIENT:
        raise LimitError(TOO_LARGE)
    for floor in row.floors():
        _check_depth_and_numbers(floor.numerator, depth + 1, floor.divisor)
