"""Schedule reconstruction: reroll the target's loops, and find rows that all its copies follow."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import NamedTuple

import islpy as isl

from recover.check.order import Order
from recover.equivalence.counts import refuse
from recover.equivalence.reconstruction.columns import Columns
from recover.equivalence.reconstruction.fitting import MisfitError
from recover.equivalence.reconstruction.rerolling import reroll
from recover.equivalence.reconstruction.tree import Leaf, Node, ReconstructionError, Unit, tree_of
from recover.equivalence.sides import Match, ProgramStatement
from recover.poly.domain import EVERYWHERE
from recover.poly.flat import FlatStatement, Piece
from recover.poly.injectivity import has_full_rank
from recover.poly.row import Row
from recover.poly.workspace import Workspace, anonymous, domain_of
from recover.support import limits

_Cut = Callable[[Leaf], Unit]
_MOST_ATTEMPTS = 4
_OPERATIONS = 10 * limits.ISL_OPERATIONS
"""These questions are about all copies at once."""


class Reconstruction(NamedTuple):
    """If it `has_uneven_marks`, these may stand on more than the target's do."""

    statements: tuple[FlatStatement, ...]
    has_uneven_marks: bool


def reconstructed(
    source: Sequence[ProgramStatement], matches: Sequence[Match]
) -> Reconstruction | None:
    """With as few pieces as will do: none, or else those that unroll-and-jam leaves."""
    workspace = source[0].workspace
    try:
        root = tree_of(matches)
    except ReconstructionError:
        return None
    with workspace.query("which loops were unrolled", _OPERATIONS):
        reroll(root)
    for unit_of, attempts in _cuts(root):
        if columns := _columns(root, unit_of, attempts, workspace):
            leaves = [node for node in root.nodes() if node.leaf]
            statements = (_dated(s, columns, unit_of, leaves, source, matches) for s in source)
            return Reconstruction(tuple(statements), columns.has_uneven_marks)
    return None


def _columns(root: Node, unit_of: _Cut, attempts: int, workspace: Workspace) -> Columns | None:
    """Each further attempt is with the leaves cut where no one row would fit them."""
    for attempt in range(attempts):
        for node in root.nodes():
            node.date = []
        try:
            order = Order(workspace)
            with workspace.query("which rows the copies follow", _OPERATIONS):
                try:
                    columns = Columns(root, unit_of, order)
                except MisfitError as misfit:
                    if attempt + 1 < attempts:
                        root.replace_leaves(misfit.pieces())
                    continue
        except ReconstructionError:
            return None
        # Each loop's dates rise with its variable, so only the order of its children is open.
        siblings = ((*two, n.count) for n in root.nodes() for two in combinations(n.children, 2))
        with workspace.query("whether the copies run in the order of one schedule", _OPERATIONS):
            return columns if all(order.precedes(*each) for each in siblings) else None
    return None


def _cuts(root: Node) -> Iterator[tuple[_Cut, int]]:
    """Ever finer pieces."""
    peeled = {
        leaf: k for nest in _peeled(root) for k, node in enumerate(nest) for leaf in node.leaves()
    }
    yield (lambda leaf: Unit(leaf.statement, (peeled.get(leaf),))), 1
    yield (lambda leaf: Unit(leaf.statement, (leaf.jams, leaf.cuts))), _MOST_ATTEMPTS
    for depth in range(1, max(node.count for node in root.nodes()) + 2):
        yield _by_place(depth), _MOST_ATTEMPTS


def _by_place(depth: int) -> _Cut:
    return lambda leaf: Unit(leaf.statement, (leaf.jams, leaf.cuts, leaf.place[:depth]))


def _peeled(root: Node) -> Iterator[list[Node]]:
    """No code generator cuts up a loop that holds one statement, so its author meant to."""
    nests: dict[ProgramStatement, list[Node]] = {}
    for node in root.children:
        for statement in {leaf.statement for leaf in node.leaves()}:
            nests.setdefault(statement, []).append(node)
    for statement, own in nests.items():
        leaves = [leaf for node in own for leaf in node.leaves()]
        is_alone = all(leaf.statement is statement for leaf in leaves) and len(leaves) == len(own)
        are_adjacent = root.children.index(own[-1]) - root.children.index(own[0]) < len(own)
        is_plain = all(leaf.count <= statement.count for leaf in leaves) and any(
            leaf.count for leaf in leaves
        )
        is_unrolled = any(
            not m.is_concurrent for node in own for n in node.nodes() for m in n.marks
        )
        if is_alone and are_adjacent and is_plain and not is_unrolled and statement.count == 1:
            yield own


def _dated(
    statement: ProgramStatement,
    columns: Columns,
    unit_of: _Cut,
    leaves: Sequence[Node],
    source: Sequence[ProgramStatement],
    matches: Sequence[Match],
) -> FlatStatement:
    """The order is strict, so no instance runs twice, unless in two pieces."""
    units = [unit for unit in columns.rows if unit.statement is statement]
    own = {unit: [n for n in leaves if n.leaf and unit_of(n.leaf) == unit] for unit in units}
    workspace, left = statement.workspace, statement.points
    pieces = []
    for unit, nodes in own.items():
        rows, guard = tuple(columns.rows[unit]), EVERYWHERE
        with workspace.query(
            f"whether the target runs each instance of {statement.name}", _OPERATIONS
        ):
            if units[1:] or not has_full_rank(rows, statement.count):
                images = (n.leaf.image(n.leaf.instance).range() for n in nodes if n.leaf)
                points = reduce(isl.Set.union, images).coalesce()
                if not points.is_subset(left):
                    raise refuse(statement, points.subtract(left), source, matches)
                guard, left = domain_of(points.gist(statement.points)), left.subtract(points)
            else:
                left = _left_out(left, rows, nodes)
        # Where a jammed loop's remainder is a piece, the loop is unrolled for only some pieces.
        jammed = columns.jam_marks[unit] if len(columns.rows) == len(source) else set()
        marks = frozenset(columns.marks[unit] | jammed)
        pieces.append(Piece(rows, guard if units[1:] else EVERYWHERE, marks=marks))
    with workspace.query(f"whether the target runs each instance of {statement.name}"):
        if not left.is_empty():
            raise refuse(statement, left, source, matches)
    first = next(
        (match.target.flat.span for match in matches if match.statement is statement), None
    )
    return replace(statement.flat, pieces=tuple(pieces) or statement.flat.pieces, span=first)


def _left_out(instances: isl.Set, rows: Sequence[Row], leaves: Sequence[Node]) -> isl.Set:
    """The instances whose dates, which are `rows`, none of the leaves has."""
    assert leaves[0].leaf
    statement = leaves[0].leaf.statement
    real = [k for k, row in enumerate(rows) if not row.is_number]
    dates = statement.workspace.map("", anonymous(statement.count), [rows[k] for k in real])
    dates = dates.intersect_domain(instances)
    left = dates.range()
    for node in leaves:
        assert node.leaf
        with statement.workspace.query(f"whether the target runs all of {statement.name}"):
            left = left.subtract(node.leaf.image([node.date[k] for k in real]).range()).coalesce()
    return left.apply(dates.reverse())
