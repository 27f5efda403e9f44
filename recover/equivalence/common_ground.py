"""The variables on which two programs can be evaluated side by side.

`NoValueError` says why a difference between their models might be none between their files.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from recover.analysis.dataflow import is_set_before_use
from recover.equivalence.common_sizes import CommonSizes
from recover.equivalence.evaluation.arithmetic import NoValueError, Number
from recover.equivalence.evaluation.machine import Program
from recover.equivalence.evaluation.memory import Variables
from recover.equivalence.interfaces import OtherText, unlike_declarations
from recover.equivalence.preludes import Prelude, code_after, prelude_of
from recover.equivalence.size_formulas import Formula, formula_of
from recover.poly.flat import FlatSchedule
from recover.poly.row import Row
from recover.poly.scop.assumptions import Assumption, Doubt
from recover.poly.scop.body import Call, nodes_of
from recover.poly.scop.kernel import Array, Kernel, accesses_of, ranks_of
from recover.poly.scop.origin import Interface, Origin
from recover.poly.scop.reading import Scop

_PLAIN_END = re.compile(r"return (?:[\w.]+ )?;|}")


class CommonGround:
    """`target` has been given the source's `names`, but its origin still has its own."""

    def __init__(
        self,
        source: Kernel,
        target: Scop,
        names: Mapping[str, str],
        outside: Sequence[Doubt | Assumption],
    ) -> None:
        if not (source.origin and source.origin.interface and target.origin):
            raise NoValueError("the source is no program")
        if " #" in source.name + target.name:
            raise NoValueError("work may have moved between the regions of the function")
        self._source, self._target, self._names = source, target, names
        self._flats = FlatSchedule.of(source.schedule), target.stages[-1].flat
        self._origins = source.origin, target.origin
        self._own, self._other = map(_interface, self._origins)
        self._check_findings(outside)
        self._check_bodies()
        self._check_locals()
        self._views: list[dict[str, tuple[Row, ...]]] = [{}, {}]
        self._settings = {*self._only_set_before()}
        self._arrays = self._arrays_of_both()
        arrays = (array for own in self._arrays for array in own.values())
        extents = [row for array in arrays for row in array.extents if row]
        extents += (row for views in self._views for rows in views.values() for row in rows)
        self.sizes = CommonSizes(source, target, names, extents)
        self._preludes = self._both_preludes()
        self._check_declarations()

    def _check_findings(self, outside: Sequence[Doubt | Assumption]) -> None:
        for finding in outside:
            if isinstance(finding, OtherText):
                if not self._ends_plainly():
                    raise NoValueError("the code after the loops may make up for a difference")
            elif isinstance(finding, Doubt):
                raise NoValueError(finding.cause)
            elif finding.kind == "same-work" and finding.names:
                raise NoValueError(f"it is only a guess that {finding}")

    def _ends_plainly(self) -> bool:
        ours, theirs = (
            [" ".join(names.get(word, word) for word in words) for words in code_after(side)]
            for side, names in ((self._own, {}), (self._other, self._names))
        )
        return ours == theirs and all(map(_PLAIN_END.fullmatch, ours))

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
            if not is_set_before_use(local, self._flats[0], accesses):
                raise NoValueError(f"the source may read {local.name} before it is set")
        for interface in (self._own, self._other):
            for local in interface.locals:
                if local.depth and local.name not in interface.dead | interface.temporaries:
                    raise NoValueError(f"threads have copies of {local.name}, which is read later")

    def _check_declarations(self) -> None:
        """Each side may have its own temporaries, first values and view of an argument."""
        if self._origins[0].notation != self._origins[1].notation:
            return
        free = {*filter(self._is_scratch, self._arrays[0]), *self._contiguous()}
        free |= {f"the file's {name}" for arrays in self._arrays for name in arrays}
        for name in unlike_declarations(self._own, self._other, self._names):
            if self._names.get(name, name) not in free:
                raise NoValueError(f"{name} has another type, shape or definition in the target")

    def _only_set_before(self) -> Iterator[str]:
        """The scalars that the source gives a number before the loops, and that these only read."""
        accesses = accesses_of((*self._source.computations, *self._target.computations))
        written = {access.array for access in accesses if access.is_write}
        used = ranks_of(self._source.computations).keys() - written
        values = prelude_of(self._origins[0], used).first_values
        return (name for name, value in values.items() if value is not None)

    def _is_scratch(self, name: str) -> bool:
        """Whether each side has a variable of its own, whose last value does not count."""
        is_local = name in self._own.temporaries | self._own.dead or name in self._settings
        return is_local and name not in self._own.arguments

    def _contiguous(self) -> Iterator[str]:
        """Two declarations of rows that differ may be meant for other data."""
        ours = dict(self._own.contiguous)
        for name, rank in self._other.contiguous:
            if (own := self._names.get(name, name)) in ours and 1 in (rank, ours[own]):
                yield own

    def _arrays_of_both(self) -> tuple[dict[str, Array], dict[str, Array]]:
        """Both have all that can be seen, in the source's shape."""
        used = ranks_of((*self._source.computations, *self._target.computations))
        ours, theirs = (
            {array.name: array for array in side.arrays if array.name in used}
            for side in (self._source, self._target)
        )
        for name in {*ours, *(name for name in theirs if name in self._own.arguments)}:
            if not self._is_scratch(name):
                own = ours.get(name) or theirs[name]
                ours[name] = theirs[name] = self._merged(own, theirs.get(name, own))
        return ours, theirs

    def _merged(self, own: Array, other: Array) -> Array:
        if own.element != other.element:
            raise NoValueError(f"{own.name} has another type in the target")
        ours, theirs = ([*array.extents[1:]] for array in (own, other))
        if own.name in self._contiguous() and None not in ours + theirs:
            self._views[1][own.name] = tuple(row for row in theirs if row is not None)
            if dict(self._own.contiguous)[own.name] > 1:
                return own
            # A witness names the element as the source's file does, by one subscript.
            self._views[0][own.name] = tuple(row for row in ours if row is not None)
            return replace(own, extents=own.extents[:1])
        rows = [*zip(ours, theirs, strict=False)]
        if len(own.extents) != len(other.extents) or any(a and b and a != b for a, b in rows):
            raise NoValueError(f"{own.name} has another shape in the target")
        return replace(own, extents=(*own.extents[:1], *(a or b for a, b in rows)))

    def _both_preludes(self) -> tuple[Prelude, Prelude]:
        used = {*self._arrays[0], *self._arrays[1], *self.sizes.variables}
        old = {new: name for name, new in self._names.items()}
        theirs = {
            old.get(name, name): name for name in used if name in old or name not in old.values()
        }
        other = prelude_of(self._origins[1], theirs)
        values = {theirs[name]: value for name, value in other.first_values.items()}
        return prelude_of(self._origins[0], used), other._replace(first_values=values)

    @property
    def first_values(self) -> dict[str, Number | None]:
        """Those that either side sets. One on which they disagree is not known."""
        ours, theirs = (prelude.first_values for prelude in self._preludes)
        common = {self._names.get(name, name) for name, _ in self._other.declarations}
        common &= {name for name, _ in self._own.declarations}
        return ours | theirs | {name: None for name in common if ours.get(name) != theirs.get(name)}

    def programs(self) -> Iterator[Program]:
        """What only the target has is its scratch space, even if it is global."""
        shared = {name for name in self._arrays[0] if not self._is_scratch(name)}
        visible = frozenset(shared - self._own.dead)
        inputs = frozenset(shared - self.first_values.keys())
        computations = self._source.computations, self._target.computations
        for k, (values, guards) in enumerate(self._preludes):
            names, views = self._names if k else {}, self._views[k]
            constants = {name: value for name, value in values.items() if value is not None}
            variables = Variables(self._arrays[k], visible, inputs, constants, views)
            tests = [_test(guard, names, self.sizes.names) for guard in guards]
            yield Program(self._flats[k], computations[k], variables, tests)


def _interface(origin: Origin) -> Interface:
    assert origin.interface
    return origin.interface


def _test(guard: str, names: Mapping[str, str], sizes: Collection[str]) -> Formula:
    formula, used = formula_of(guard, names)
    if any(name not in sizes for name in used):
        raise NoValueError("the code before the loops may rule out some data")
    return formula
