"""The construction that always works, for the rare statement on which the search gives up.

Spare inner loops are given each iterator and each floor. They keep the statement one-to-one
whatever happens to its own rows, which can then be written term by term.
"""

from collections.abc import Iterator, Mapping, Sequence

from recover.poly.row import Atom, Floor, Row
from recover.poly.schedule import Schedule, Statement
from recover.transform.script import Script
from recover.transform.steps import Embed, Reshape, Shift, Skew, Step, Stripmine
from recover.transform.steps.rows import dimension_of


def scaffolded_rows(schedule: Schedule, own: Statement, rows: Sequence[Row]) -> list[Step]:
    """Steps that give a statement other rows, as many as it has, and leave the tree as it was."""
    names, level = [own.name], own.depth
    raising: list[Step] = []
    holders: dict[Atom, int] = {}
    atoms = [*range(len(own.iterators)), *(a for r in (*own.alpha, *rows) for a in r.atoms())]
    for atom in dict.fromkeys(atom for atom in atoms if not isinstance(atom, str)):
        value = atom.numerator if isinstance(atom, Floor) else Row.atom(atom)
        raising += [Embed(names), *_adding(value, names, level, holders, schedule.parameters)]
        holders[atom] = level
        level += 1
        if isinstance(atom, Floor):
            raising.append(Stripmine((*own.beta, *[0] * (level - own.depth - 1)), atom.divisor))
            level += 1
    writing = [
        step
        for at, (have, want) in enumerate(zip(own.alpha, rows, strict=True))
        for step in _adding(want - have, names, at, holders, schedule.parameters)
    ]
    return [*raising, *writing, *Script(raising).inverse()]


def _adding(
    value: Row, names: list[str], level: int, holders: Mapping[Atom, int], parameters: Sequence[str]
) -> Iterator[Step]:
    at = dimension_of(level)
    for atom, weight in value.terms:
        if isinstance(atom, int):
            yield Reshape(names, at, atom, weight)
        elif isinstance(atom, Floor):
            yield Skew(names, at, dimension_of(holders[atom]), weight)
    weights = [value.weight(name) for name in parameters]
    if value.constant or any(weights):
        yield Shift(names, at, value.constant, weights if any(weights) else ())
