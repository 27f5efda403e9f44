"""Loop rerolling: unrolled loops become loops again, and the order stays just what it was.

A run of blocks, each one step further along some enclosing loop than the last, becomes a new loop.
If that is all that the enclosing loop holds, the two become one with the mark `unroll`. Otherwise
it was jammed, and stays as the point loop of a tile.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import groupby

import islpy as isl

from recover.equivalence.reconstruction.tree import Leaf, Node
from recover.poly.domain import Constraint, Domain
from recover.poly.marks import UNROLL, VECTORIZE, Mark
from recover.poly.row import ZERO, Row
from recover.poly.workspace import domain_of, extent

_Step = tuple[tuple[Row, ...], ...]
"""For each leaf of a block, how far its instance moves from one block to the next."""


def reroll(node: Node, is_eager: bool = False) -> None:
    """If it `is_eager`, also a run that no enclosing loop continues: a loop unrolled whole."""
    for child in node.children:
        reroll(child, is_eager)
    while (node.count or is_eager) and any(
        _reroll_runs(node, width, is_eager) for width in range(1, len(node.children) // 2 + 1)
    ):
        pass


def merge_cases(node: Node) -> None:
    """Adjacent copies that differ only in their guards become one."""
    children, node.children = node.children, []
    for child in children:
        merge_cases(child)
        last, own = node.children[-1].leaf if node.children else None, child.leaf
        if (
            last
            and own
            and last.statement is own.statement
            and all(map(own.agrees, own.instance, last.instance))
        ):
            domain = domain_of(last.points.union(own.points).coalesce())
            node.children[-1] = Node(child.count, leaf=replace(last, domain=domain))
        else:
            node.children.append(child)


def sort_copies(node: Node) -> bool:
    """Reroll copies that are in no regular order as if they were. False if none was out of turn."""
    is_changed = any([*map(sort_copies, node.children)])
    alike: dict[object, list[Node]] = {}
    for child in node.children:
        slopes = (row.terms for leaf in child.leaves() for row in leaf.instance)
        alike.setdefault((_shape(child), *slopes), []).append(child)

    def offsets(copy: Node) -> list[int]:
        return [row.constant for leaf in copy.leaves() for row in leaf.instance]

    before = node.children
    node.children = [copy for own in alike.values() for copy in sorted(own, key=offsets)]
    is_changed |= node.children != before
    reroll(node, is_eager=True)
    return is_changed


def join_lanes(node: Node) -> bool:
    """Adjacent vector statements of one width become one loop. False if there are none."""

    def lanes(loop: Node) -> object:
        is_vector = any(mark.kind == VECTORIZE for mark in loop.marks)
        if not is_vector or not all(child.leaf for child in loop.children):
            return loop
        ends = {extent(leaf.points, loop.count - 1) for leaf in loop.leaves()}
        return ends if all(None not in own for own in ends) else loop

    is_changed, count = any([*map(join_lanes, node.children)]), len(node.children)
    runs = [[*run] for _, run in groupby(node.children, lanes)]
    node.children = [replace(run[0], children=[c for n in run for c in n.children]) for run in runs]
    return is_changed or len(runs) < count


def _reroll_runs(node: Node, width: int, is_eager: bool) -> bool:
    """Reroll all runs of blocks that are so wide, and say whether there was one."""
    children, start, before = node.children, 0, len(node.children)
    while start + 2 * width <= len(children):
        if found := _run(children[start:], width, node.count, is_eager):
            blocks, level, stride = found
            children[start : start + width * len(blocks)] = [_as_loop(blocks, node.count)]
            if len(children) == 1 and level == node.count - 1:
                _absorb(node, len(blocks), stride)
        start += 1
    return len(children) < before


def _run(
    nodes: Sequence[Node], width: int, depth: int, is_eager: bool
) -> tuple[list[list[Node]], int | None, int] | None:
    """The blocks, the level of the loop that they step through, and its stride."""
    blocks = [list(nodes[:width])]
    step = _step(blocks[0], nodes[width : 2 * width])
    if step is None or not any(row for moves in step for row in moves):
        return None
    while _step(blocks[-1], following := [*nodes[width * len(blocks) :][:width]]) == step:
        blocks.append(following)
    leaves, longest = _leaves(blocks[0]), max(abs(row.constant) for own in step for row in own)
    for level in reversed(range(depth)):
        for count in range(len(blocks), 1, -1):
            for stride in dict.fromkeys((1, count, count * longest)):
                if _spans(leaves, step, level, count, stride):
                    return blocks[:count], level, stride
    return (blocks, None, 1) if is_eager and (depth or longest == 1) else None


def _leaves(block: Sequence[Node]) -> list[Leaf]:
    return [leaf for node in block for leaf in node.leaves()]


def _shape(node: Node) -> object:
    return (
        (node.leaf.statement, node.leaf.jams)
        if node.leaf
        else (node.marks, *map(_shape, node.children))
    )


def _step(block: Sequence[Node], following: Sequence[Node]) -> _Step | None:
    if [*map(_shape, block)] != [*map(_shape, following)]:
        return None
    pairs = zip(_leaves(block), _leaves(following), strict=True)
    step = tuple(
        tuple(b - a for a, b in zip(x.instance, y.instance, strict=True)) for x, y in pairs
    )
    return step if all(row.is_number for moves in step for row in moves) else None


def _spans(leaves: Sequence[Leaf], step: _Step, level: int, count: int, stride: int) -> bool:
    """Whether `count` steps are just one iteration of the loop, which has that stride."""
    ahead: dict[int | str, Row] = {level: Row.atom(level) + stride}
    for leaf, moves in zip(leaves, step, strict=True):
        if any(
            row.substitute(ahead) - row != move * count
            for row, move in zip(leaf.instance, moves, strict=True)
        ):
            return False
    first = leaves[0]
    nearer = (first.domain.substitute({level: Row.atom(level) + gap}) for gap in range(1, stride))
    outer = first.points.project_out(isl.dim_type.set, level + 1, first.count - level - 1)
    return all(
        outer.is_disjoint(
            first.where(near).project_out(isl.dim_type.set, level + 1, first.count - level - 1)
        )
        for near in nearer
    )


def _as_loop(blocks: list[list[Node]], depth: int) -> Node:
    """Its variable counts the blocks, and comes after the `depth` that are there."""
    own, merged = Row.atom(depth), {}
    for alike in zip(*map(_leaves, blocks), strict=True):
        first = alike[0]
        inward: dict[int | str, Row] = {k: Row.atom(k + 1) for k in range(depth, first.count)}
        moves = tuple(b - a for a, b in zip(first.instance, alike[1].instance, strict=True))
        rows = (
            r.substitute(inward) + own * m.constant
            for r, m in zip(first.instance, moves, strict=True)
        )
        rolled = replace(first, count=first.count + 1, instance=(*rows,), jams=(*first.jams, moves))
        domains = [leaf.domain.substitute(inward) for leaf in alike]
        if len(set(domains)) == 1:
            domain = domains[0] & Domain.of(Constraint(own), Constraint(-own + (len(alike) - 1)))
        else:
            parts = (
                rolled.where(d & Domain.of(Constraint(own - k, True)))
                for k, d in enumerate(domains)
            )
            domain = domain_of(reduce(isl.Set.union, parts).coalesce())
        merged[first] = replace(rolled, domain=domain)
    marks = frozenset([Mark(0, UNROLL, len(blocks))])
    return Node(depth + 1, [*_rebuilt(blocks[0], 1, merged.__getitem__)], jam_marks=marks)


def _absorb(node: Node, count: int, stride: int) -> None:
    """Make one loop of a loop and the new one in it."""
    level, inner = node.count - 1, node.children[0]
    own, scale, gap = Row.atom(level), max(count // stride, 1), max(stride // count, 1)

    def absorbed(leaf: Leaf) -> Leaf:
        rows = [Row.atom(k) for k in range(leaf.count)]
        rows[level : level + 2] = [own * scale + Row.atom(level + 1) * gap]
        outward: dict[int | str, Row] = {k: Row.atom(k - 1) for k in range(level + 2, leaf.count)}
        rest = outward | (
            {level: own, level + 1: ZERO} if gap > 1 else {level: ZERO, level + 1: own}
        )
        domain = domain_of(leaf.image(rows).range().coalesce())
        instance = tuple(row.substitute(rest) for row in leaf.instance)
        return Leaf(leaf.statement, leaf.count - 1, domain, instance, leaf.place, leaf.jams[:-1])

    if not inner.marks and not any(mark.is_concurrent for mark in node.marks):
        node.children = [*_rebuilt(inner.children, -1, absorbed)]
        node.marks = frozenset([Mark(0, UNROLL, count)])


def _rebuilt(nodes: Sequence[Node], deeper: int, change: Callable[[Leaf], Leaf]) -> Iterator[Node]:
    for node in nodes:
        children = [*_rebuilt(node.children, deeper, change)]
        leaf = node.leaf and change(node.leaf)
        yield Node(node.count + deeper, children, leaf, node.marks, node.jam_marks)
