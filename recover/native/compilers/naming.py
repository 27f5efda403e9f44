"""A compiler's SCoP in the names of the source."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import NamedTuple

from recover.check.renaming import renamed_computation
from recover.equivalence.renaming import as_values
from recover.formats.effects import arrays_of, assumed_of
from recover.poly.flat import FlatSchedule, FlatStatement
from recover.poly.scop.reading import Scop
from recover.support.names import is_variable


class Reason(NamedTuple):
    """Why a compiler left some loops alone. `place` is a line, or else a function."""

    place: str
    text: str

    def __str__(self) -> str:
        return f"{self.place}: {self.text}"


class Findings(NamedTuple):
    scops: list[Scop]
    reasons: list[Reason]


@dataclass(slots=True)
class SourceNames:
    """What the compiler's output tells, by the compiler's own names. Any may be missing."""

    lines: dict[str, int] = field(default_factory=dict)
    counters: dict[str, Sequence[str | None]] = field(default_factory=dict)
    """For each statement, those of the loops around it."""
    variables: dict[str, str] = field(default_factory=dict)
    """For arrays, scalars and parameters."""


def in_source_names(scop: Scop, names: SourceNames) -> Scop:
    """Statements are named for their lines, as `line12`, and the SCoP for their range."""
    flats = [stage.flat for stage in scop.stages]
    parameters = dict.fromkeys(name for flat in flats for name in flat.parameters)
    variables = _distinct([*parameters, *(array.name for array in scop.arrays)], names.variables)
    values = as_values({name: variables[name] for name in parameters})
    lines = {old: f"line{line}" for old, line in names.lines.items()}
    statements = _distinct((s.name for s in flats[0].statements), lines)

    def renamed(s: FlatStatement) -> FlatStatement:
        counters, own = names.counters.get(s.name, ()), s.iterators or ()
        wanted = {old: new for old, new in zip(own[::-1], counters[::-1], strict=False) if new}
        iterators = _distinct(own, wanted, variables.values()).values()
        return replace(
            s.substitute(values), name=statements[s.name], iterators=(*iterators,), span=None
        )

    stages = tuple(
        stage._replace(
            flat=FlatSchedule(
                tuple(variables[name] for name in stage.flat.parameters),
                tuple(map(renamed, stage.flat.statements)),
            )
        )
        for stage in scop.stages
    )
    computations = tuple(
        renamed_computation(c, statements[c.statement], values, variables)
        for c in scop.computations
    )
    context = scop.context.substitute(values)
    return replace(
        scop,
        name=scop.name + _range(sorted(names.lines.values())),
        stages=stages,
        computations=computations,
        arrays=arrays_of(computations),
        context=context,
        origin=None,
        assumptions=assumed_of(computations, context),
    )


def _distinct(
    old: Iterable[str], wanted: Mapping[str, str], taken: Iterable[str] = ()
) -> dict[str, str]:
    """Namesakes are numbered: `line12`, `line12_2`."""
    used, names = set(taken), {}
    for name in old:
        stem = wanted[name] if is_variable(wanted.get(name, "")) else name
        numbered = (f"{stem}_{k}" for k in count(2))
        names[name] = next(new for new in chain([stem], numbered) if new not in used)
        used.add(names[name])
    return names


def _range(lines: Sequence[int]) -> str:
    if not lines:
        return ""
    return f", line {lines[0]}" if lines[0] == lines[-1] else f", lines {lines[0]} to {lines[-1]}"
