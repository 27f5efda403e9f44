"""From a flat schedule to its normal form, with the checks that need isl."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import islpy as isl

from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.flat import FlatSchedule, FlatStatement, Piece
from recover.poly.injectivity import has_full_rank
from recover.poly.normal_form import normalize
from recover.poly.row import ZERO, Row
from recover.poly.schedule import Schedule, Statement
from recover.poly.workspace import Workspace, domain_of, nearest_point
from recover.support.errors import LimitError


def checked(flat: FlatSchedule) -> FlatSchedule:
    """The schedule less its empty pieces, once each instance is seen to have a date of its own."""
    workspace = Workspace(flat.parameters)
    statements = []
    for statement in flat.statements:
        with workspace.query(f"whether the schedule of {statement.name} is one-to-one"):
            statement = _without_empty_pieces(workspace, statement)
            _check_one_to_one(workspace, statement)
        statements.append(statement)
    return FlatSchedule(flat.parameters, tuple(statements))


def to_schedule(flat: FlatSchedule) -> Schedule:
    """The normal form of a `checked` schedule."""
    pieces = [piece for s in flat.statements for piece in s.pieces]
    unplaced = [
        Statement(s.name, s.iterators or (), (), (), s.domain)
        for s in flat.statements
        for _ in s.pieces
    ]
    try:
        in_turn = iter(normalize(flat.parameters, unplaced, pieces))
    except LimitError as error:
        deepest = max(flat.statements, key=lambda s: len(s.pieces[0].rows))
        raise LimitError(error.cause, deepest.location) from None
    workspace = Workspace(flat.parameters)
    statements: list[Statement] = []
    for s in flat.statements:
        placed = [(piece, next(in_turn)) for piece in s.pieces]
        if len(placed) == 1:
            statements.append(placed[0][1])
        else:
            with workspace.query(f"how {s.name} is cut into pieces"):
                statements += _named_pieces(workspace, s, placed)
    return Schedule(flat.parameters, tuple(statements))


def _points(workspace: Workspace, statement: FlatStatement, guard: Domain) -> isl.Set:
    domain = (statement.domain or EVERYWHERE) & guard
    return workspace.set(statement.name, statement.iterators or (), domain)


def _without_empty_pieces(workspace: Workspace, statement: FlatStatement) -> FlatStatement:
    if [piece.guard for piece in statement.pieces] == [EVERYWHERE]:
        return statement
    merged: dict[tuple[Row, ...], Piece] = {}
    for piece in statement.pieces:
        if same := merged.get(piece.rows):
            piece = Piece(piece.rows, same.guard | piece.guard, marks=same.marks | piece.marks)
        merged[piece.rows] = piece
    covered = {piece: _points(workspace, statement, piece.guard) for piece in merged.values()}
    missing = _points(workspace, statement, EVERYWHERE)
    for points in covered.values():
        missing = missing.subtract(points)
    if not missing.is_empty():
        raise statement.error(f"the schedule gives no date to {_instance(statement, missing)}")
    for one, other in combinations(covered.values(), 2):
        if not (both := one.intersect(other)).is_empty():
            raise statement.error(f"the schedule gives two dates to {_instance(statement, both)}")
    pieces = [piece for piece, points in covered.items() if not points.is_empty()]
    if len(pieces) <= 1:
        pieces = [(pieces or statement.pieces)[0].unguarded()]
    return replace(statement, pieces=tuple(pieces))


def _check_one_to_one(workspace: Workspace, statement: FlatStatement) -> None:
    iterators, pieces = statement.iterators or (), statement.pieces
    if len(pieces) == 1 and has_full_rank(pieces[0].rows, len(iterators)):
        return
    width = max(len(piece.rows) for piece in pieces)
    first, *others = (
        workspace.map(
            statement.name,
            iterators,
            (*piece.rows, *[ZERO] * (width - len(piece.rows))),
            (statement.domain or EVERYWHERE) & piece.guard,
        )
        for piece in pieces
    )
    for other in others:
        first = first.union(other)
    ties = first.apply_range(first.reverse())
    ties = ties.intersect(isl.Map.lex_lt(ties.get_space().domain()))
    if not ties.is_empty():
        values, sizes = _sample(ties.wrap())
        half = len(iterators)
        one, two = (f"{statement.name}({', '.join(v)})" for v in (values[:half], values[half:]))
        hint = "" if statement.span is None or statement.names_seen == () else _DECLARE_HINT
        raise statement.error(
            f"the schedule of {statement.name}({', '.join(iterators)}) is not one-to-one:"
            f" {one} and {two} get the same date{sizes}{hint}"
        )


_DECLARE_HINT = "; if a name is a parameter, declare the iterators, as in 'S0(i, j): […]'"


def _sample(points: isl.Set) -> tuple[list[str], str]:
    """The coordinates of one point, and a phrase for the values of the parameters there."""
    sizes, point = nearest_point(points, {})
    used = [
        f"{name} = {value}"
        for k, (name, value) in enumerate(sizes.items())
        if points.involves_dims(isl.dim_type.param, k, 1)
    ]
    return [*map(str, point)], f" when {', '.join(used)}" if used else ""


def _instance(statement: FlatStatement, points: isl.Set) -> str:
    values, sizes = _sample(points)
    return f"{statement.name}({', '.join(values)}){sizes}"


def differing_instance(
    parameters: Sequence[str], statement: FlatStatement, other: Domain, context: Domain
) -> tuple[str, bool] | None:
    """An instance in just one of two domains, and whether that one is the statement's own."""
    workspace = Workspace(parameters)
    with workspace.query(f"whether the two domains of {statement.name} are equal"):
        own = _points(workspace, statement, context)
        others = _points(workspace, replace(statement, domain=other), context)
        for extra, is_own in ((own.subtract(others), True), (others.subtract(own), False)):
            if not extra.is_empty():
                return _instance(statement, extra), is_own
    return None


def agree_on(parameters: Sequence[str], statement: Statement, one: Domain, other: Domain) -> bool:
    """Whether two conditions pick the same instances of a statement."""
    if one == other:
        return True
    workspace = Workspace(parameters)
    with workspace.query(f"whether two pieces of {statement.name} are equal"):
        first, second = (
            workspace.set("", statement.iterators, statement.instances & condition)
            for condition in (one, other)
        )
        return first.is_equal(second)


def _named_pieces(
    workspace: Workspace, whole: FlatStatement, placed: list[tuple[Piece, Statement]]
) -> list[Statement]:
    """Pieces as IndexSetSplit would name them: by the file's labels, or else in textual order."""
    labels = [piece.label for piece, _ in placed]
    if not _is_binary_tree(labels):
        placed.sort(key=lambda pair: pair[1].beta)
        labels = [".1" * k + ".0" * (k < len(placed) - 1) for k in range(len(placed))]
    points = {
        label: _points(workspace, whole, piece.guard)
        for label, (piece, _) in zip(labels, placed, strict=True)
    }

    def beneath(prefix: str) -> isl.Set:
        first, *others = (part for label, part in points.items() if label.startswith(prefix))
        for other in others:
            first = first.union(other)
        return first.coalesce()

    cuts = {
        prefix: _condition(beneath(f"{prefix}.0"), beneath(prefix))
        for prefix in {label[:end] for label in labels for end in range(0, len(label), 2)}
    }
    pieces = [
        replace(
            s, name=s.name + label, cuts=tuple(cuts[label[:e]] for e in range(0, len(label), 2))
        )
        for label, (_, s) in zip(labels, placed, strict=True)
    ]
    return sorted(pieces, key=lambda piece: piece.name)


def _condition(part: isl.Set, whole: isl.Set) -> Domain:
    """What picks the part out of the whole. A gist alone would keep the whole's alternatives."""
    if part.n_basic_set() > 1:
        hull = isl.Set.from_basic_set(part.simple_hull())
        part = hull if hull.intersect(whole).is_equal(part) else part
    return domain_of(part.gist(whole).coalesce())


def _is_binary_tree(labels: list[str]) -> bool:
    if labels == [""]:
        return True
    sides = [[label[2:] for label in labels if label[:2] == side] for side in (".0", ".1")]
    return all(sides) and sum(map(len, sides)) == len(labels) and all(map(_is_binary_tree, sides))
