"""Full and partial tile separation, for the innermost loops that have a small buffer.

A compiler keeps an accumulator array in registers only if its loops have constant trip counts.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from recover.codegen.loops.nodes import For, If, Node, Visit, walk
from recover.codegen.loops.packed import Packed, buffers_in, is_small
from recover.codegen.loops.unrolled import block_of
from recover.poly import piecewise
from recover.poly.domain import EVERYWHERE, Domain


def with_full_tiles(nodes: Iterable[Node]) -> tuple[Node, ...]:
    return tuple(map(_separated, nodes))


def _separated(node: Node) -> Node:
    if isinstance(node, Visit):
        return node
    if isinstance(node, If):
        return If(node.condition, with_full_tiles(node.body), with_full_tiles(node.otherwise))
    depths = [len(buffer.path) for buffer in buffers_in(node.body) if is_small(buffer)]
    if max(depths, default=0) != len(node.path):
        return replace(node, body=with_full_tiles(node.body))
    is_full = Domain.intersection(*_conditions(node))
    if is_full == EVERYWHERE:
        return node
    return replace(node, body=(If(is_full, _tightened(node.body, is_full), node.body),))


def _conditions(tile: For) -> Iterator[Domain]:
    """Under which the loops that copy the tile's small buffers are not cut short."""
    for loop in (node for node in walk(tile.body) if isinstance(node, For)):
        is_copy = all(isinstance(s, Packed) and s.part.is_copy for s in loop.statements)
        if is_copy and all(map(is_small, (b for b in buffers_in([loop]) if b.path == tile.path))):
            whole = _where_whole(loop)
            if whole and all(a <= tile.level for a in whole.atoms() if isinstance(a, int)):
                yield whole


def _where_whole(loop: For) -> Domain | None:
    if (block := block_of(loop)) is None:
        return None
    first, count = block
    whole = piecewise.at_least(first, loop.lower) & piecewise.at_least(
        loop.upper, first + (count - 1)
    )
    return whole if len(whole.parts) == 1 else None


def _tightened(nodes: Iterable[Node], known: Domain) -> tuple[Node, ...]:
    def tightened(node: Node) -> Node:
        if isinstance(node, Visit):
            return node
        if isinstance(node, If):
            return If(node.condition, *(_tightened(a, known) for a in (node.body, node.otherwise)))
        block, whole = block_of(node), _where_whole(node)
        if block and whole and known.plainly_implies(whole):
            node = replace(node, lower=block[0], upper=block[0] + (block[1] - 1))
        return replace(node, body=_tightened(node.body, known))

    return tuple(map(tightened, nodes))
