"""Other names for the same things: a target's parameters and statements in the source's terms."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, permutations

from recover.poly.flat import FlatSchedule
from recover.poly.row import Row
from recover.poly.scop.kernel import Access, Array, Computation, Kernel
from recover.poly.scop.reading import Scop, Stage
from recover.support.names import fresh

Values = Mapping[int | str, Row]
_GUESSES = 120


def parameter_renamings(own: Sequence[str], others: Sequence[str]) -> Iterator[dict[str, str]]:
    """Ways to give the target's parameters the source's names, the most likely first.

    The first goes by spelling alone: `_PB_N` is `n`. The rest go by position, then by any order,
    and are right only if the domains bear them out. A name that both sides have is never moved.
    """
    free = [name for name in own if name not in others]
    strange = [name for name in others if name not in own]
    by_stem = {_stem(name): name for name in free}
    yield {name: by_stem.pop(_stem(name)) for name in strange if _stem(name) in by_stem}
    if len(strange) <= len(free):
        guesses = (zip(strange, p, strict=True) for p in permutations(free, len(strange)))
    else:
        guesses = (zip(p, free, strict=True) for p in permutations(strange, len(free)))
    yield from map(dict, islice(guesses, _GUESSES if free and strange else 0))


def _stem(name: str) -> str:
    return name.removeprefix("_PB_").lower()


def as_values(renaming: Mapping[str, str]) -> dict[int | str, Row]:
    return {old: Row.atom(new) for old, new in renaming.items()}


def array_renamings(
    own: Scop | Kernel, other: Scop, given: Mapping[str, str]
) -> Iterator[dict[str, str]]:
    """Beyond those `given`, names stay; any that are left go by declaration, or by first use."""

    def by_use(side: Scop | Kernel) -> list[str]:
        accesses = (
            access
            for c in side.computations
            for access in sorted(c.accesses or (), key=lambda access: not access.is_write)
        )
        return list(dict.fromkeys(access.array for access in accesses))

    def by_declaration(side: Scop | Kernel) -> list[str]:
        return [array.name for array in side.arrays]

    found = []
    for listed in (by_declaration, by_use):
        free = [name for name in listed(own) if name not in given.values()]
        rest = [name for name in listed(other) if name not in given]
        strange, free = [n for n in rest if n not in free], [n for n in free if n not in rest]
        spare = (
            fresh(name, {*given.values(), *listed(own), *rest}) for name in strange[len(free) :]
        )
        found.append({**given, **dict(zip(strange, chain(free, spare), strict=False))})
    return iter(found[: 1 + (found[0] != found[1])])


def renamed(scop: Scop, names: Mapping[str, str], values: Values) -> Scop:
    """The SCoP with other `names` for its variables, and `values` for its parameters."""
    stages = []
    for stage in scop.stages:
        rows = (values.get(name, Row.atom(name)) for name in stage.flat.parameters)
        parameters = tuple(atom for row in rows for atom in row.atoms() if isinstance(atom, str))
        statements = tuple(s.substitute(values) for s in stage.flat.statements)
        stages.append(Stage(stage.title, FlatSchedule(parameters, statements)))
    return replace(
        scop,
        stages=tuple(stages),
        computations=tuple(
            renamed_computation(c, c.statement, values, names) for c in scop.computations
        ),
        arrays=tuple(renamed_array(array, values, names) for array in scop.arrays),
        context=scop.context.substitute(values),
    )


def renamed_array(array: Array, values: Values, names: Mapping[str, str]) -> Array:
    return Array(names.get(array.name, array.name), array.element, _rows(array.extents, values))


def renamed_computation(
    computation: Computation, statement: str, values: Values, names: Mapping[str, str]
) -> Computation:
    """`names` has the new names of arrays, and for the statement's text those of all variables."""
    names = {old: new for old, new in names.items() if old != new}
    if not values and not names:
        return replace(computation, statement=statement)
    accesses = computation.accesses and tuple(
        Access(
            names.get(a.array, a.array),
            _rows(a.subscripts, values),
            a.is_write,
            a.guard.substitute(values),
            a.is_certain,
            a.elements and a.elements.substitute(values),
        )
        for a in computation.accesses
    )
    from recover.poly.scop.body import substituted  # Schedules alone need no bodies.

    body, sketch = (
        parts and tuple(substituted(part, values, names) for part in parts)
        for parts in (computation.body, computation.sketch)
    )
    text = computation.text and _respelled(computation.text, names)
    webs = tuple(web._replace(array=names.get(web.array, web.array)) for web in computation.webs)
    details = computation.wraps, webs, computation.reduction
    return Computation(statement, accesses, body, text, sketch, *details)


def _respelled(text: str, spellings: Mapping[str, str]) -> str | None:
    """None if a new name already means something else in the text."""
    word = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
    if (set(word.findall(text)) - spellings.keys()) & set(spellings.values()):
        return None
    return word.sub(lambda name: spellings.get(name[0], name[0]), text)


def _rows(rows: Sequence[Row | None], values: Values) -> tuple[Row | None, ...]:
    return tuple(None if row is None else row.substitute(values) for row in rows)
