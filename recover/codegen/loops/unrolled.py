"""Straight code in the place of an innermost loop's guards and unrolled loops.

The iterations in which every guard holds and every block is full get a loop of their own. The
others keep the loops as they were, before and after it, so nothing changes its place in the order.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import product

from recover.codegen.loops.nodes import For, If, Node, Visit
from recover.poly import piecewise
from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.marks import UNROLL
from recover.poly.piecewise import Piecewise
from recover.poly.row import Row

MOST_COPIES = 256
_Values = Mapping[int | str, Row]


class _NotStraightError(Exception):
    """Some node has no straight form."""


def straightened(nodes: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(new for node in nodes for new in _straightened(node))


def _straightened(node: Node) -> Iterable[Node]:
    if isinstance(node, Visit):
        return (node,)
    if isinstance(node, If):
        return (If(node.condition, straightened(node.body), straightened(node.otherwise)),)
    try:
        needs: list[Row] = []
        visits = tuple(_visits(node.body, {}, needs))
        return _separated(node, visits, _tightest(needs))
    except _NotStraightError:
        return (replace(node, body=straightened(node.body)),)


def _visits(nodes: Iterable[Node], values: _Values, needs: list[Row]) -> Iterator[Visit]:
    """What the nodes run if none of the rows that this adds to `needs` is negative."""
    for node in nodes:
        if isinstance(node, Visit):
            iterators = tuple(piecewise.substituted(value, values) for value in node.iterators)
            yield Visit(node.statement, iterators)
        elif isinstance(node, If):
            needs += _rows(node.condition.substitute(values))
            yield from _visits(node.body, values, needs)
        else:
            lower, upper = (piecewise.substituted(end, values) for end in (node.lower, node.upper))
            first, count = _block(replace(node, lower=lower, upper=upper))
            needs += _rows(piecewise.at_least(first, lower))
            needs += _rows(piecewise.at_least(upper, first + (count - 1)))
            for k in range(count):
                yield from _visits(node.body, {**values, node.level: first + k}, needs)


def _block(loop: For) -> tuple[Row, int]:
    factors = [mark.factor if mark.kind == UNROLL else 0 for mark in loop.marks if not mark.array]
    block = block_of(loop)
    if block is None or block[1] > (min(*factors, MOST_COPIES) if factors else 1):
        raise _NotStraightError
    return block


def block_of(loop: For) -> tuple[Row, int] | None:
    """The first value and the trip count where nothing cuts a loop short, if that is a number."""
    ends = product(piecewise.operands(loop.lower, False), piecewise.operands(loop.upper, True))
    blocks = [
        (first, (last - first).constant + 1)
        for first, last in ends
        if isinstance(first, Row) and isinstance(last, Row) and (last - first).is_number
    ]
    block = min(blocks, key=lambda each: each[1], default=None)
    return block if block and block[1] > 0 and loop.step == 1 else None


def _rows(condition: Domain) -> list[Row]:
    if len(condition.parts) != 1 or any(c.is_equality for c in condition.parts[0]):
        raise _NotStraightError
    return [constraint.row for constraint in condition.parts[0]]


def _tightest(rows: Iterable[Row]) -> list[Row]:
    return [*{row.terms: row for row in sorted(rows, key=lambda row: -row.constant)}.values()]


def _separated(loop: For, visits: tuple[Visit, ...], needs: list[Row]) -> tuple[Node, ...]:
    level = loop.level
    uses = [[*row.atoms()].count(level) for row in needs]
    is_plain = all(count == bool(row.weight(level)) for row, count in zip(needs, uses, strict=True))
    if not is_plain or (loop.step > 1 and any(uses)) or len(visits) > MOST_COPIES:
        raise _NotStraightError
    first, last = (_narrowed(loop, needs, side) for side in (1, -1))
    rest = replace(loop, body=_unmarked(loop.body, level))
    parts: list[Node] = [replace(loop, lower=first, upper=last, body=visits)]
    if first != loop.lower:
        before = piecewise.added(first, Row.number(-1))
        parts.insert(0, replace(rest, upper=piecewise.extreme(True, loop.upper, before)))
    if last != loop.upper:
        after = piecewise.added(last, Row.number(1))
        parts.append(replace(rest, lower=piecewise.extreme(False, first, after)))
    outer = Domain.of(*(Constraint(row) for row in needs if not row.weight(level)))
    return (*parts,) if outer == EVERYWHERE else (If(outer, (*parts,), (rest,)),)


def _narrowed(loop: For, needs: list[Row], side: int) -> Piecewise:
    """The loop's first value (`side` 1) or its last (-1) at which the needs are met."""
    own = loop.lower if side > 0 else loop.upper
    ends = piecewise.operands(own, is_min=side < 0)
    tight = list(ends)
    for row in needs:
        if (weight := row.weight(loop.level)) * side > 0:
            end = (row - Row.atom(loop.level) * weight).floor(abs(weight)) * -side
            alike = [e for e in tight if isinstance(e, Row) and e.terms == end.terms]
            if all((end - other).constant * side > 0 for other in alike):
                tight = [*(e for e in tight if e not in alike), end]
    return own if tight == ends else piecewise.extreme_of(side < 0, tight)


def _unmarked(nodes: Iterable[Node], level: int) -> tuple[Node, ...]:
    """Without marks from a level inward: the few iterations left are not worth compiling well."""

    def unmarked(node: Node) -> Node:
        if isinstance(node, Visit):
            marks = frozenset(mark for mark in node.statement.marks if mark.level < level)
            return replace(node, statement=replace(node.statement, marks=marks))
        if isinstance(node, If):
            return If(node.condition, _unmarked(node.body, level), _unmarked(node.otherwise, level))
        return replace(node, body=_unmarked(node.body, level))

    return tuple(map(unmarked, nodes))
