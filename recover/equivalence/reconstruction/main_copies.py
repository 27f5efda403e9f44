"""The schedule of each statement's main copy, extended over all of the statement's instances.

The main copy is the one that runs most of them, once unrolled loops are rerolled. Remainder loops,
edge tiles and peeled iterations then need no pieces, but may run in another order than it says.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import islpy as isl

from recover.analysis.shape import checked, to_schedule
from recover.analysis.summary.facts import Fit
from recover.equivalence.reconstruction.branches import branch_of
from recover.equivalence.reconstruction.fitting import fitted
from recover.equivalence.reconstruction.rerolling import (
    join_lanes,
    merge_cases,
    reroll,
    sort_copies,
)
from recover.equivalence.reconstruction.shares import shares
from recover.equivalence.reconstruction.tiles import with_plain_tiles, without_offsets
from recover.equivalence.reconstruction.tree import Leaf, Node, ReconstructionError, Unit, tree_of
from recover.equivalence.sides import Match, ProgramStatement
from recover.poly.flat import FlatSchedule, Piece
from recover.poly.injectivity import is_one_to_one
from recover.poly.linear import RowSpace
from recover.poly.marks import Mark
from recover.poly.row import ZERO, Row
from recover.poly.schedule import Schedule, Statement
from recover.support import limits
from recover.support.errors import UndecidedError

_MAIN_SHARE = 0.6
_OPERATIONS = 10 * limits.ISL_OPERATIONS


class MainOrder(NamedTuple):
    """The `schedule` lacks the statements of which the target runs only remainders, or nothing."""

    schedule: Schedule
    fit: Fit
    branch: str = ""


def main_orders(
    source: Sequence[ProgramStatement], matches: Sequence[Match]
) -> Iterator[MainOrder]:
    """Guesses, the best first. They may be illegal."""
    question = "which copies of the statements are the main ones"
    with suppress(ReconstructionError, UndecidedError):
        with source[0].workspace.query(question, _OPERATIONS):
            reroll(root := _tree(matches), is_eager=True)
            if not (main := _main_copies(root)):
                return
            branch = branch_of(main, matches)
        schedule = _extended(source, root, main)
        if not (_run_most(main) and all(map(_is_plain, schedule))):
            with source[0].workspace.query(question, _OPERATIONS):
                regular = _tree(matches)
                sorted_main = _main_copies(regular) if sort_copies(regular) else {}
            if sorted_main and _run_most(sorted_main):
                yield from _orders(source, regular, sorted_main, Fit.REMAINDERS, branch)
        loose = Fit.REMAINDERS if _run_most(main) else Fit.NEAREST
        fit = Fit.EXACT if _keeps_order(root, schedule) else loose
        yield from _orders(source, root, main, fit, branch)


def _orders(
    source: Sequence[ProgramStatement], root: Node, main: dict[Leaf, float], fit: Fit, branch: str
) -> list[MainOrder]:
    apart = MainOrder(_extended(source, root, main), fit, branch)
    return (
        [MainOrder(_extended(source, root, main), fit, branch), apart]
        if join_lanes(root)
        else [apart]
    )


def _is_plain(statement: Statement) -> bool:
    """Copies that are out of turn give a strip that runs backwards, or a row with a remainder."""
    is_tiled = any(row.floors() for row in statement.alpha)
    return not is_tiled or all(
        len(row.terms) <= 1 and all(w > 0 for _, w in row.terms) for row in statement.alpha
    )


def _tree(matches: Sequence[Match]) -> Node:
    merge_cases(root := tree_of(matches))
    return root


def _main_copies(root: Node) -> dict[Leaf, float]:
    """With their shares. Of those that run about as much, it is the first."""
    copies: dict[ProgramStatement, list[Leaf]] = {}
    for leaf in root.leaves():
        copies.setdefault(leaf.statement, []).append(leaf)
    main = {}
    for statement, own in copies.items():
        parts = shares(statement, own)
        leaf, share = next(
            pair for pair in zip(own, parts, strict=True) if 2 * pair[1] >= max(parts)
        )
        if share:
            main[leaf] = share
    return main


def _run_most(main: dict[Leaf, float]) -> bool:
    return all(share >= _MAIN_SHARE for share in main.values())


def _extended(source: Sequence[ProgramStatement], root: Node, main: dict[Leaf, float]) -> Schedule:
    rows: dict[Leaf, list[Row]] = {leaf: [] for leaf in main}
    marks: dict[Leaf, set[Mark]] = {leaf: set() for leaf in main}

    def visit(node: Node) -> None:
        for place, child in enumerate(node.children):
            beside: dict[Unit, Row] = {}
            for leaf in sorted(filter(main.get, child.leaves()), key=lambda leaf: -leaf.freedom):
                rows[leaf].append(Row.number(place))
                if not child.leaf:
                    wanted = [(leaf, Row.atom(node.count))]
                    row = beside[Unit(leaf.statement)] = fitted(
                        leaf.statement, node.count, wanted, beside
                    )
                    own = (*child.marks, *child.jam_marks)
                    marks[leaf].update(mark._replace(level=len(rows[leaf])) for mark in own)
                    rows[leaf].append(row)
            visit(child)

    workspace = source[0].workspace
    with workspace.query("which rows the main copies follow", _OPERATIONS):
        visit(root)
    pieces = {
        leaf.statement: Piece(_completed(leaf.statement, rows[leaf]), marks=frozenset(marks[leaf]))
        for leaf in main
    }
    statements = tuple(replace(s.flat, pieces=(pieces[s],)) for s in source if s in pieces)
    schedule = to_schedule(checked(FlatSchedule(workspace.parameters, statements)))
    return with_plain_tiles(without_offsets(schedule))


def _completed(statement: ProgramStatement, rows: list[Row]) -> tuple[Row, ...]:
    """Instances that the main copy's loops do not tell apart run in the source's order."""
    told = RowSpace(rows)
    for row in statement.flat.pieces[0].rows:
        if not is_one_to_one(rows, statement.count, statement.domain) and told.add(row):
            rows = [*rows, row, ZERO]
    return tuple(rows)


def _keeps_order(root: Node, schedule: Schedule) -> bool:
    """Whether isl proves that the schedule runs the instances of all copies in the tree's order."""
    dated = [*_dated(root, ())]
    if not dated[len(schedule.statements) :]:
        return True
    if {leaf.statement.name for leaf, _ in dated} != {*schedule.names}:
        return False
    width = 2 * max(*(leaf.count for leaf, _ in dated), *(s.depth for s in schedule)) + 1

    def image(leaf: Leaf, date: Sequence[Row]) -> isl.Map:
        return leaf.image([*date, *[ZERO] * (width - len(date))])

    with suppress(UndecidedError), dated[0][0].statement.workspace.query("the remainders' order"):
        maps = [
            (
                image(leaf, date),
                image(leaf, [*map(leaf.value_of, schedule[leaf.statement.name].vector)]),
            )
            for leaf, date in dated
        ]
        return all(
            old.lex_lt_map(later).is_disjoint(new.lex_gt_map(other))
            for (old, new), (later, other) in product(maps, repeat=2)
        )
    return False


def _dated(node: Node, date: tuple[Row, ...]) -> Iterator[tuple[Leaf, tuple[Row, ...]]]:
    for place, child in enumerate(node.children):
        if child.leaf:
            yield child.leaf, (*date, Row.number(place))
        else:
            yield from _dated(child, (*date, Row.number(place), Row.atom(node.count)))
