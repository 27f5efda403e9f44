"""Statement bodies as typed expression trees, from which both C and MLIR are written.

Types are spelled as in C. Every conversion is an explicit `Cast`, so the operands of an arithmetic
operator or a comparison have one type and a writer need not know C's promotion rules.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from recover.model.row import Row


@dataclass(frozen=True, slots=True)
class Literal:
    type: str
    value: int | float
    digits: str = field(default="", repr=False)
    """Those of a `long double` that `value` only comes near."""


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


def with_rows(
    node: Expression, change: Callable[[Row], Row], arrays: Mapping[str, str] | None = None
) -> Expression:
    """The expression with every subscript and every `Index` changed, and `arrays` renamed."""

    def element(load: Load) -> Load:
        array = (arrays or {}).get(load.array, load.array)
        return Load(load.type, array, tuple(map(change, load.subscripts)))

    def changed(part: Expression) -> Expression:
        match part:
            case Index():
                return replace(part, row=change(part.row))
            case Load():
                return element(part)
            case Store():
                return Store(part.type, element(part.target), changed(part.value))
            case Cast():
                return replace(part, operand=changed(part.operand))
            case Operation() | Call():
                return replace(part, operands=tuple(map(changed, part.operands)))
        return part

    return changed(node)


def substituted(
    node: Expression, values: Mapping[int | str, Row], arrays: Mapping[str, str] | None = None
) -> Expression:
    return with_rows(node, lambda row: row.substitute(values), arrays)


def nodes_of(node: Expression) -> Iterator[Expression]:
    """Every node in the order of evaluation. A store's target is not among them."""
    match node:
        case Store(value=inner) | Cast(operand=inner):
            yield from nodes_of(inner)
        case Operation(operands=operands) | Call(operands=operands):
            for operand in operands:
                yield from nodes_of(operand)
    yield node
