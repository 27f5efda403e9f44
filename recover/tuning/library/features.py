"""What a statement's loops do, whatever they are called and however they are nested."""

from collections.abc import Iterator, Sequence
from itertools import permutations
from typing import NamedTuple

from recover.analysis.dependences import Dependences
from recover.poly.row import Row
from recover.poly.schedule import Statement
from recover.poly.scop.kernel import Access

DEEPEST = 6
"""Loops are paired by trying every order."""
Role = frozenset[str]


class Features(NamedTuple):
    """`roles` has one for each iterator. `text` is only for people and models to read."""

    name: str
    text: str
    roles: tuple[Role, ...]


class Pairing(NamedTuple):
    """Iterator k of one statement plays the part of iterator `places[k]` of another."""

    likeness: float
    places: tuple[int, ...]


def features_of(dependences: Dependences, statement: Statement) -> Features:
    computation = next(c for c in dependences.kernel.computations if c.statement == statement.whole)
    accesses = [access for access in computation.accesses or () if access.subscripts]
    roles = (
        frozenset((*_uses(k, accesses), *_bounds(k, statement), *_order(k, statement, dependences)))
        for k in range(len(statement.iterators))
    )
    return Features(statement.name, computation.text or "", tuple(roles))


def _uses(iterator: int, accesses: Sequence[Access]) -> Iterator[str]:
    written = {(a.array, a.subscripts) for a in accesses if a.is_write}
    for access in accesses:
        moved = [row is None or iterator in row.atoms() for row in access.subscripts]
        way = "down a column" if any(moved[:-1]) else "along a row" if moved[-1] else "one element"
        if access.is_write or (access.array, access.subscripts) not in written:
            yield f"{'writes' if access.is_write else 'reads'} {way}"
        if any(row and row.weight(iterator) and row.constant for row in access.subscripts):
            yield "reads neighbours"


def _bounds(iterator: int, statement: Statement) -> Iterator[str]:
    for constraint in (c for part in statement.instances.parts for c in part):
        used = {atom for atom in constraint.row.atoms() if isinstance(atom, int)}
        if iterator in used and len(used) > 1:
            yield "is triangular"


def _order(iterator: int, statement: Statement, dependences: Dependences) -> Iterator[str]:
    """By the statement's dependences on itself, were the loop innermost."""
    if not dependences.may_link(statement, statement):
        return
    pairs = dependences.between(statement, statement)
    for row in (Row.atom(k) for k in range(len(statement.iterators)) if k != iterator):
        pairs = pairs.tied((row, row))
    if pairs:
        yield "carries a dependence"


def pairing(one: Features, other: Features) -> Pairing | None:
    """The pairing of loops whose roles have most in common. A tie goes to the same order."""
    count = len(one.roles)
    if count != len(other.roles) or count > DEEPEST:
        return None

    def likeness(places: Sequence[int]) -> float:
        roles = [(own, other.roles[k]) for own, k in zip(one.roles, places, strict=True)]
        return (1 + sum(len(a & b) for a, b in roles)) / (1 + sum(len(a | b) for a, b in roles))

    places = max(permutations(range(count)), key=likeness)
    return Pairing(likeness(places), places)
