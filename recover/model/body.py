"""Statement bodies as typed expression trees, from which both C and MLIR are written.

Types are spelled as in C. Every conversion is an explicit `Cast`, so the operands of an arithmetic
operator or a comparison have one type and a writer need not know C's promotion rules.
"""

from __future__ import annotations

from dataclasses import dataclass

from recover.model.row import Row


@dataclass(frozen=True, slots=True)
class Literal:
    type: str
    value: int | float


@dataclass(frozen=True, slots=True)
class Index:
    """A row of the statement's iterators and the parameters, used as a value."""

    type: str
    row: Row


@dataclass(frozen=True, slots=True)
class Load:
    """An array element, or with no subscripts a scalar."""

    type: str
    array: str
    subscripts: tuple[Row, ...]


@dataclass(frozen=True, slots=True)
class Store:
    """An assignment. Its value is the one stored, as in `a = b = 0`."""

    type: str
    target: Load
    value: Expression


@dataclass(frozen=True, slots=True)
class Cast:
    type: str
    operand: Expression


@dataclass(frozen=True, slots=True)
class Operation:
    """A C operator with one operand or two, or `?:` with three. Truth values are `int`."""

    type: str
    operator: str
    operands: tuple[Expression, ...]


@dataclass(frozen=True, slots=True)
class Call:
    """A function of C's `<math.h>`, such as `sqrt` or `expf`."""

    type: str
    function: str
    operands: tuple[Expression, ...]


Expression = Literal | Index | Load | Store | Cast | Operation | Call
