"""Privatization and array expansion in C: the declarations and subscripts of the copies."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from math import prod

from recover.analysis.storage import MOST_ON_THE_STACK, Axis, Place, places
from recover.codegen.c.loop_writer import fresh_name
from recover.codegen.c.printer import Code, Printer
from recover.codegen.loops.nodes import For, If, Node, Visit, walk
from recover.poly import piecewise
from recover.poly.marks import PARALLEL, VECTORIZE
from recover.poly.piecewise import Piecewise
from recover.poly.row import Row
from recover.poly.schedule import Path, Schedule, Statement
from recover.poly.scop.kernel import Kernel, ranks_of
from recover.poly.scop.splice import Declaration

_ONE = Row.number(1)


class Storage:
    """`nodes` are the given loops, with the subscripts of copies after each visit's iterators.

    `declare` gives the declaration of one of the kernel's variables. `names` are the new ones.
    """

    def __init__(
        self,
        kernel: Kernel,
        schedule: Schedule,
        nodes: Sequence[Node],
        declare: Callable[[str], Declaration],
        taken: Collection[str],
    ) -> None:
        self._kernel, self._declare = kernel, declare
        self._uses = {c.statement: {a.array for a in c.accesses or ()} for c in kernel.computations}
        self._loops = [node for node in walk(nodes) if isinstance(node, For)]
        self._visits = [node.statement for node in walk(nodes) if isinstance(node, Visit)]
        self.names: dict[Place, str] = {}
        for place in places(kernel, schedule, self._homes):
            self.names[place] = self._name(place, {*taken, *self.names.values()})
        self.nodes = self._subscripted(nodes, frozenset()) if self.names else tuple(nodes)

    def is_replaced(self, array: str) -> bool:
        """Whether no statement is left that uses the variable itself."""
        own = [place for place in self.names if place.array == array]
        users = {name for name, arrays in self._uses.items() if array in arrays}
        return bool(own) and not users.difference(*(place.statements for place in own))

    def split(
        self, statement: Statement, values: Sequence[Code]
    ) -> tuple[Sequence[Code], dict[str, tuple[str, str]]]:
        """A visit's iterators, and for each variable that moved its new name and subscripts."""
        count = len(statement.iterators)
        rest, moved = iter(values[count:]), {}
        for place in self._places_of(statement):
            moved[place.array] = self.names[place], "".join(f"[{next(rest)}]" for _ in place.axes)
        return values[:count], moved

    def scope(self, loop: For | None, printer: Printer) -> tuple[list[str], list[str]]:
        """The lines before and after the body of a loop, or else of all the loops."""
        opening, closing = [], []
        within = {s.whole for s in loop.statements} if loop else self._uses.keys()
        for place, name in self.names.items():
            if place.home != (loop.path if loop else ()) or place.statements.isdisjoint(within):
                continue
            old, counts = self._declare(place.array), [*map(_count, place.axes)]
            if self._is_small(place, counts):
                extents = (*(str(printer.value(count)) for count in counts), *old.extents)
                opening.append(str(Declaration(name, old.type, extents)))
                continue
            first, *rest = (
                *(str(printer.value(piecewise.extreme(False, _ONE, count))) for count in counts),
                *(_positive(extent, printer) for extent in old.extents),
            )
            pointer = f"(*{name}){''.join(f'[{e}]' for e in rest)}" if rest else f"*{name}"
            # The built-in functions need no header, and calloc checks its product.
            opening.append(f"{old.type} {pointer} = __builtin_calloc({first}, sizeof *{name});")
            opening.append(f"if (!{name}) __builtin_abort();")
            closing.append(f"__builtin_free({name});")
        return opening, closing

    def _places_of(self, statement: Statement) -> list[Place]:
        return [place for place in self.names if statement.whole in place.statements]

    def _homes(self, array: str, statements: Collection[str]) -> Iterator[Path]:
        """isl may write one loop as several, and a declaration must reach all of its uses."""
        count = sum(s.whole in statements for s in self._visits)
        is_scalar = not ranks_of(self._kernel.computations)[array]
        for loop in self._loops:
            visits = (node for node in walk(loop.body) if isinstance(node, Visit))
            kinds = {mark.kind for mark in loop.marks}
            is_fit = is_scalar if VECTORIZE in kinds else PARALLEL in kinds
            if is_fit and sum(v.statement.whole in statements for v in visits) == count > 0:
                yield loop.path

    def _name(self, place: Place, taken: Collection[str]) -> str:
        """The old name, where it hides nothing that is used."""
        old = self._declare(place.array).name
        if place.axes:
            return fresh_name(f"{old}_copies", taken)
        beside = (s.whole for s in self._visits if s.beta[: len(place.home)] == place.home)
        users = {name for name in beside if place.array in self._uses.get(name, ())}
        return old if place.home and users <= place.statements else fresh_name(f"{old}_own", taken)

    def _is_small(self, place: Place, counts: Sequence[Piecewise]) -> bool:
        values: dict[int | str, Row] = {n: Row.number(v) for n, v in self._kernel.named_sizes}
        own = next((a.extents for a in self._kernel.arrays if a.name == place.array), (None,))
        sizes = [*counts, *(row and row.substitute(values) for row in own)]
        known = [size.constant for size in sizes if isinstance(size, Row) and size.is_number]
        return len(known) == len(sizes) and 0 < prod(known) <= MOST_ON_THE_STACK

    def _subscripted(self, nodes: Iterable[Node], levels: frozenset[int]) -> tuple[Node, ...]:
        """`levels` are those of the loops around the nodes."""

        def changed(node: Node) -> Node:
            if isinstance(node, For):
                return replace(node, body=self._subscripted(node.body, levels | {node.level}))
            if isinstance(node, If):
                arms = (self._subscripted(arm, levels) for arm in (node.body, node.otherwise))
                return If(node.condition, *arms)
            axes = (axis for place in self._places_of(node.statement) for axis in place.axes)
            subscripts = (_subscript(axis, node, levels) for axis in axes)
            return Visit(node.statement, (*node.iterators, *subscripts))

        return tuple(map(changed, nodes))


def _lowest(axis: Axis) -> Piecewise:
    return piecewise.extreme_of(True, axis.lows)


def _count(axis: Axis) -> Piecewise:
    if axis.period:
        return Row.number(axis.period)
    beyond = piecewise.extreme_of(False, [high + 1 for high in axis.highs])
    return piecewise.difference(beyond, _lowest(axis))


def _subscript(axis: Axis, visit: Visit, levels: Collection[int]) -> Piecewise:
    value = visit.iterators[axis.iterator]
    if not axis.period:
        return piecewise.difference(value, _lowest(axis))
    tile = Row.atom(axis.iterator).floor(axis.period)
    for level in sorted(levels):
        if visit.statement.alpha[level] == tile:
            return piecewise.difference(value, Row.atom(level) * axis.period)
    return piecewise.remainder(value, axis.period)


def _positive(extent: str, printer: Printer) -> str:
    """C has no empty arrays, not even for loops that do not run."""
    if extent.isdigit():
        return extent
    named = replace(printer, variables={"extent": Code(extent)}, widened={})
    return str(named.value(piecewise.extreme(False, _ONE, Row.atom("extent"))))
