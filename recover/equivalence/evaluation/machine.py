"""Running statement bodies on numbers. Each node becomes a closure that takes the instance."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from recover.equivalence.evaluation.arithmetic import Function, conversion, function_of
from recover.equivalence.evaluation.instances import Budget, Instance, Instances
from recover.equivalence.evaluation.memory import (
    Element,
    Start,
    Variables,
    address,
    carried,
    is_within,
)
from recover.equivalence.evaluation.rows import Point, Sizes, gathered, value_of
from recover.poly.flat import FlatSchedule
from recover.poly.row import Row
from recover.poly.scop.body import (
    Call,
    Cast,
    Expression,
    Index,
    Literal,
    Load,
    Operation,
    Store,
    nodes_of,
)
from recover.poly.scop.kernel import Computation

Code = Callable[[Point], Any]
"""It gives a number, or whatever a subclass of `Machine` has in their place."""


class Program:
    """Statements with bodies, and their order. `computations` follows `flat.statements`.

    At sizes that meet one of the `guards`, it does nothing.
    """

    def __init__(
        self,
        flat: FlatSchedule,
        computations: Iterable[Computation],
        variables: Variables,
        guards: Sequence[Callable[[Sizes], int]] = (),
    ) -> None:
        self.variables, self._guards = variables, guards
        by_name = {c.statement: c for c in computations}
        self.flat, self.computations = flat, [by_name[s.name] for s in flat.statements]
        costs = [
            len(s.pieces[0].rows) + sum(map(_cost, c.body or ()))
            for s, c in zip(flat.statements, self.computations, strict=True)
        ]
        self._instances = Instances(flat, costs)

    def instances(self, sizes: Sizes, budget: Budget) -> tuple[list[Instance], int]:
        if any(guard(sizes) for guard in self._guards):
            return [], 0
        return self._instances.at(sizes, budget)


def _cost(body: Expression) -> int:
    return sum(1 + len(n.subscripts) if isinstance(n, Load) else 1 for n in nodes_of(body))


class Cells(dict[Point, Any]):
    """The elements of one variable that have been read or written."""

    def __init__(self, first: Code) -> None:
        self._first = first
        self.writers: dict[Point, int] = {}
        """The position of the statement that wrote each element last."""

    def __missing__(self, subscripts: Point) -> Any:
        value = self[subscripts] = self._first(subscripts)
        return value


class Machine:
    """One run. With `carries`, a subscript past the end of a row leads into the next."""

    def __init__(self, program: Program, start: Start, carries: bool = False) -> None:
        self._program, self._start, self._carries = program, start, carries
        self.memory = {name: Cells(self._input(name)) for name in start.variables.arrays}
        self._position = 0
        """That of the statement which is being compiled."""

    def run(self, instances: Sequence[Instance]) -> None:
        bodies: dict[int, Code] = {}
        for self._position in {position for _, position, _ in instances}:
            parts = self._program.computations[self._position].body or ()
            bodies[self._position] = _in_turn([*map(self._code, parts)])
        for _, position, point in instances:
            bodies[position](point)

    def strays(self) -> Iterator[Element]:
        """The elements that it has touched, and that lie outside their arrays."""
        for array, cells in self.memory.items():
            extents = self._start.extents(array)
            yield from (Element(array, at) for at in cells if not is_within(at, extents))

    def _code(self, node: Expression) -> Code:
        match node:
            case Literal():
                value = conversion(node.type)(node.value)
                return self._number(node.type, lambda _: value)
            case Index():
                convert, row = conversion(node.type), value_of(node.row, self._start.sizes)
                return self._number(node.type, lambda point: convert(row(point)))
            case Load():
                cells, subscripts = self.memory[node.array], self._subscripts(node)
                return lambda point: cells[subscripts(point)]
            case Store():
                return self._store(node)
            case Operation(operator=","):
                return _in_turn([*map(self._code, node.operands)])
            case Operation(operator="?:"):
                return self._choice(node.type, *map(self._code, node.operands))
            case Operation(operator="&&" | "||"):
                return self._connective(node.operator, *map(self._code, node.operands))
        operands = [node.operand] if isinstance(node, Cast) else node.operands
        return _applied(self._function(node), [*map(self._code, operands)])

    def _subscripts(self, load: Load) -> Callable[[Point], Point]:
        sizes = self._start.sizes
        plain = gathered(
            [value_of(s, sizes) if isinstance(s, Row) else self._plain(s) for s in load.subscripts]
        )
        extents = self._start.extents(load.array)
        if (view := self._start.variables.views.get(load.array)) is not None:
            rows, zeros = [row.evaluate((), sizes) for row in view], (0,) * (len(extents) - 1)
            return lambda point: carried((*zeros, address(plain(point), rows)), extents)
        return (lambda point: carried(plain(point), extents)) if self._carries else plain

    def _store(self, node: Store) -> Code:
        cells, subscripts = self.memory[node.target.array], self._subscripts(node.target)
        code, writers, position = self._code(node.value), cells.writers, self._position

        def store(point: Point) -> Any:
            value = cells[element := subscripts(point)] = code(point)
            writers[element] = position
            return value

        return store

    def _input(self, array: str) -> Code:
        first = self._start.value
        return lambda subscripts: first(array, subscripts)

    def _number(self, type_: str, code: Code) -> Code:
        return code

    def _plain(self, node: Expression) -> Code:
        """Code that gives a number, in a subclass too."""
        return self._code(node)

    def _function(self, node: Cast | Operation | Call) -> Function | Callable[..., Any]:
        return function_of(node, self._program.computations[self._position].wraps)

    def _choice(self, type_: str, test: Code, then: Code, otherwise: Code) -> Code:
        return lambda point: then(point) if test(point) else otherwise(point)

    def _connective(self, operator: str, left: Code, right: Code) -> Code:
        if operator == "&&":
            return lambda point: 1 if left(point) and right(point) else 0
        return lambda point: 1 if left(point) or right(point) else 0


def _applied(function: Callable[..., Any], operands: Sequence[Code]) -> Code:
    match operands:
        case [a]:
            return lambda point: function(a(point))
        case [a, b]:
            return lambda point: function(a(point), b(point))
    return lambda point: function(*[operand(point) for operand in operands])


def _in_turn(parts: Sequence[Code]) -> Code:
    if len(parts) == 1:
        return parts[0]
    return lambda point: [0, *[part(point) for part in parts]][-1]
