"""The sizes at which two programs can be evaluated side by side."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from recover.equivalence.evaluation.arithmetic import NoValueError, Number
from recover.equivalence.evaluation.sizes import SizeSpace
from recover.equivalence.renaming import as_values
from recover.equivalence.size_formulas import FIELD, Formula, formula_of
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.scop.body import Index, nodes_of
from recover.poly.scop.kernel import Computation, Kernel, ranks_of
from recover.poly.scop.reading import Scop


class CommonSizes:
    """`target` has been given the source's `names`. `extents` are those of their arrays."""

    def __init__(
        self, source: Kernel, target: Scop, names: Mapping[str, str], extents: Sequence[Row]
    ) -> None:
        assert source.origin and target.origin
        self._source, self._target, self._names, self._extents = source, target, names, extents
        self._origins = source.origin, target.origin
        self._ours = [*source.parameters, *_used_as_values(source.computations)]
        self._theirs = [*target.stages[-1].flat.parameters, *_used_as_values(target.computations)]
        atoms = [*self._ours, *self._theirs, *self._condition(()).atoms()]
        self._derived: dict[str, Formula] = {}
        for name, formula, used in self._derivations():
            self._derived[name] = formula
            atoms += used
        self.names = tuple(dict.fromkeys(atom for atom in atoms if isinstance(atom, str)))

    @property
    def variables(self) -> list[str]:
        """The sizes that code may set before the loops."""
        others = {*dict(self._source.named_sizes), *self._derived}
        return [name for name in self.names if name not in others and not self._is_measured(name)]

    def space(self, first_values: Mapping[str, Number | None], frees_named: bool) -> SizeSpace:
        """With `frees_named`, a size such as `#define N 100` may have any value."""
        source, named = self._source, self._source.named_sizes
        assert source.origin and source.origin.interface
        known = {*self._ours, *source.origin.interface.arguments, *first_values}
        known |= {*self._derived, *dict(named), *ranks_of(source.computations)}
        for name in self._theirs:
            if name not in known and not self._is_measured(name):
                raise NoValueError(f"only the target has the size {name}")
        fixed = {**first_values, **({} if frees_named else dict(named))}
        derived = {name: _constant(name, fixed[name]) for name in self.names if name in fixed}
        derived |= self._derived
        free = tuple(name for name in self.names if name not in derived)
        return SizeSpace(free, derived, self._condition(named if frees_named else ()))

    def _condition(self, freed: Sequence[tuple[str, int]]) -> Domain:
        """What either side assumes, and that no array is empty."""
        own, other = (origin.surroundings.condition for origin in self._origins)
        named = set(self._origins[1].surroundings.named_sizes) - set(self._source.named_sizes)
        values = as_values(self._names) | {name: Row.number(value) for name, value in named}
        filled = Domain.of(*(Constraint(row - 1) for row in self._extents))
        ties = {Constraint(Row.atom(name) - value, True) for name, value in freed}
        contexts = (
            replace(
                context, parts=tuple(tuple(c for c in p if c not in ties) for p in context.parts)
            )
            for context in (self._source.context, self._target.context)
        )
        return Domain.intersection(*contexts, own, other.substitute(values), filled)

    def _is_measured(self, size: str) -> bool:
        """Whether it is the extent of an array, which is as free as an argument."""
        interfaces = filter(None, (origin.interface for origin in self._origins))
        definitions = (dict(side.declarations).get(size, ()) for side in interfaces)
        return any(word.startswith("memref.dim") for words in definitions for word in words)

    def _derivations(self) -> Iterator[tuple[str, Formula, list[str]]]:
        own, other = (dict(origin.surroundings.spellings) for origin in self._origins)
        if self._origins[0].notation != self._origins[1].notation and (own or other):
            raise NoValueError("some sizes are worked out in two languages")
        fields = [{n: text for n, text in s.items() if FIELD.fullmatch(text)} for s in (own, other)]
        if fields[0] != fields[1]:
            raise NoValueError("the two take their sizes from other fields")
        by_text = {text: name for name, text in fields[0].items()}
        for name, text in own.items():
            if name not in fields[0]:
                yield name, *formula_of(text, by_text)
        for name, text in other.items():
            if (new := self._names.get(name, name)) not in own:
                yield new, *formula_of(text, {**self._names, **by_text})


def _used_as_values(computations: Sequence[Computation]) -> Iterator[str]:
    nodes = (n for c in computations for part in c.body or () for n in nodes_of(part))
    atoms = (atom for node in nodes if isinstance(node, Index) for atom in node.row.atoms())
    return (atom for atom in atoms if isinstance(atom, str))


def _constant(name: str, value: Number | None) -> Formula:
    if not isinstance(value, int):
        raise NoValueError(f"the value of {name} is not known")
    return lambda _: value
