"""The variables and sizes on which two programs can be evaluated side by side.

`NoValueError` says why a difference between their models might be none between their files.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from recover.analysis.dataflow import is_set_before_use
from recover.evaluation.arithmetic import NoValueError, Number
from recover.evaluation.memory import Variables
from recover.evaluation.sizes import SizeSpace
from recover.matching.derived_sizes import FIELD, Formula, formula_of
from recover.matching.first_values import first_values
from recover.matching.renaming import as_values
from recover.model.assumptions import Assumption, Doubt
from recover.model.body import Call, Index, nodes_of
from recover.model.domain import Constraint, Domain
from recover.model.flat import FlatSchedule
from recover.model.kernel import Array, Kernel, ranks_of
from recover.model.origin import Interface, Origin
from recover.model.row import Row
from recover.model.scop import Scop


class CommonGround:
    """`target` has the source's names, but its origin still has its own."""

    def __init__(self, source: Kernel, target: Scop, outside: Sequence[Doubt | Assumption]) -> None:
        for finding in outside:
            if isinstance(finding, Doubt):
                raise NoValueError(finding.cause)
            if finding.kind == "same-work" and finding.names:
                raise NoValueError(f"it is only a guess that {finding}")
        if not (source.origin and source.origin.interface and target.origin):
            raise NoValueError("the source is no program")
        if " #" in source.name + target.name:
            raise NoValueError("work may have moved between the regions of the function")
        self._source, self._target = source, target
        self.flats = FlatSchedule.of(source.schedule), target.stages[-1].flat
        self._origins = source.origin, target.origin
        self._own, self._other = map(_interface, self._origins)
        self._is_alike = source.origin.notation == target.origin.notation
        arguments = self._other.arguments, self._own.arguments
        by_position = self._is_alike and len(arguments[0]) == len(arguments[1])
        self._names = dict(zip(*arguments, strict=True)) if by_position else {}
        self._check_bodies()
        self._check_locals()

    def _check_bodies(self) -> None:
        for c in (*self._source.computations, *self._target.computations):
            if c.body is None:
                raise NoValueError("some variables have no declarations")
            if any(isinstance(n, Call) and n.is_foreign for p in c.body for n in nodes_of(p)):
                raise NoValueError("a statement calls what recover cannot follow")

    def _check_locals(self) -> None:
        """The model has one variable for all iterations and threads."""
        accesses = {c.statement: c.accesses or () for c in self._source.computations}
        for local in self._own.locals:
            if not is_set_before_use(local, self.flats[0], accesses):
                raise NoValueError(f"the source may read {local.name} before it is set")
        for interface in (self._own, self._other):
            for local in interface.locals:
                if local.depth and local.name not in interface.dead | interface.temporaries:
                    raise NoValueError(f"threads have copies of {local.name}, which is read later")

    @cached_property
    def _arrays(self) -> dict[str, Array]:
        arrays = {array.name: array for array in self._source.arrays}
        for array in self._target.arrays:
            arrays[array.name] = self._merged(arrays.get(array.name, array), array)
        used = ranks_of((*self._source.computations, *self._target.computations))
        return {name: array for name, array in arrays.items() if name in used}

    def _merged(self, own: Array, other: Array) -> Array:
        if (own.element, len(own.extents)) != (other.element, len(other.extents)):
            raise NoValueError(f"{own.name} has another type or shape in the target")
        if own.name in self._own.temporaries:  # Each side has its own, of whatever size.
            sides = zip(own.extents, other.extents, strict=True)
            return replace(own, extents=tuple(a if a == b else None for a, b in sides))
        rows = [*zip(own.extents[1:], other.extents[1:], strict=True)]
        if any(a and b and a != b for a, b in rows):
            raise NoValueError(f"{own.name} has another shape in the target")
        return replace(own, extents=(*own.extents[:1], *(a or b for a, b in rows)))

    @cached_property
    def _parameters(self) -> tuple[str, ...]:
        computations = (*self._source.computations, *self._target.computations)
        nodes = (n for c in computations for part in c.body or () for n in nodes_of(part))
        rows = [node.row for node in nodes if isinstance(node, Index)]
        atoms = [*self._condition.atoms(), *(atom for row in rows for atom in row.atoms())]
        further = (atom for atom in atoms if isinstance(atom, str))
        return tuple(dict.fromkeys((*self._source.parameters, *self.flats[1].parameters, *further)))

    @cached_property
    def _condition(self) -> Domain:
        """What either side assumes, and that no array is empty."""
        own, other = (origin.surroundings.condition for origin in self._origins)
        named = self._origins[1].surroundings.named_sizes
        values = as_values(self._names) | {name: Row.number(value) for name, value in named}
        extents = (row for array in self._arrays.values() for row in array.extents if row)
        filled = Domain.of(*(Constraint(row - 1) for row in extents))
        contexts = self._source.context, self._target.context
        return Domain.intersection(*contexts, own, other.substitute(values), filled)

    @cached_property
    def _first_values(self) -> dict[str, Number | None]:
        """In one language, the code before the loops is the same on both sides."""
        used = {*self._arrays, *(p for p in self._parameters if not self._is_measured(p))}
        used -= {name for name, _ in self._source.named_sizes}
        found = first_values(self._origins[0], used)
        their_names = {*dict(self._other.declarations)} - {*self._names} - {*self._names.values()}
        theirs = first_values(self._origins[1], used & their_names)
        return theirs | found if self._is_alike else dict.fromkeys(found | theirs)

    def _is_measured(self, size: str) -> bool:
        """Whether it is the extent of an array, which is as free as an argument."""
        definitions = (dict(side.declarations).get(size, ()) for side in (self._own, self._other))
        return any(word.startswith("memref.dim") for words in definitions for word in words)

    def variables(self) -> Variables:
        """What only the target has is its scratch space, even if it is global."""
        own = {array.name for array in self._source.arrays} | {*self._own.arguments}
        shared, known = own.intersection(self._arrays) - self._own.temporaries, self._first_values
        return Variables(
            self._arrays,
            visible=frozenset(shared - self._own.dead),
            inputs=frozenset(shared - known.keys()),
            constants={name: value for name, value in known.items() if value is not None},
        )

    def sizes(self) -> SizeSpace:
        fixed: dict[str, Number | None] = {**self._first_values, **dict(self._source.named_sizes)}
        derived: dict[str, Formula] = {}
        free = dict.fromkeys(self._parameters)
        for name, formula, used in self._derivations():
            derived[name] = formula
            free |= dict.fromkeys(used)
        known = {*self._source.parameters, *self._own.arguments, *fixed, *derived}
        known |= {*ranks_of(self._source.computations), *filter(self._is_measured, free)}
        if strange := [name for name in self.flats[1].parameters if name not in known]:
            raise NoValueError(f"only the target has the size {strange[0]}")
        values = {name: fixed[name] for name in free if name in fixed and name not in derived}
        for name, value in values.items():
            if not isinstance(value, int):
                raise NoValueError(f"the value of {name} is not known")
            derived = {name: _constant(value), **derived}
        return SizeSpace(tuple(n for n in free if n not in derived), derived, self._condition)

    def _derivations(self) -> Iterator[tuple[str, Formula, list[str]]]:
        own, other = (dict(origin.surroundings.spellings) for origin in self._origins)
        if not self._is_alike and (own or other):
            raise NoValueError("some sizes are worked out in two languages")
        fields = [{n: text for n, text in s.items() if FIELD.fullmatch(text)} for s in (own, other)]
        if fields[0] != fields[1]:
            raise NoValueError("the two take their sizes from other fields")
        by_text = {text: name for name, text in fields[0].items()}
        sides: list[tuple[Mapping[str, str], Mapping[str, str]]] = [(own, {}), (other, self._names)]
        for spellings, names in sides:
            for name, text in spellings.items():
                if name not in fields[0] and (spellings is own or name in self.flats[1].parameters):
                    yield name, *formula_of(text, {**names, **by_text})


def _interface(origin: Origin) -> Interface:
    assert origin.interface
    return origin.interface


def _constant(value: int) -> Formula:
    return lambda _: value
