"""Two programs side by side at one set of sizes: is there an element that ends up different?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar

from recover.evaluation.arithmetic import NoValueError, Number
from recover.evaluation.instances import Budget, Instance
from recover.evaluation.machine import Machine, Program
from recover.evaluation.memory import Element, Start, is_within
from recover.evaluation.parting import Parting, parting
from recover.evaluation.terms import Term, Tracer, are_equal, rounding_error

_Machine = TypeVar("_Machine", bound=Machine)
_NEGLIGIBLE = 1e-4
"""A share of a value that rounding may account for, that of the constants too."""
_MARGIN = 100
_MOST_EXAMINED = 3


class Difference(NamedTuple):
    """`stray` is the position of the target's statement, if that writes outside the array."""

    element: Element
    stray: int | None = None
    is_slight: bool = False
    """Whether the two values are as close as rounding would leave them."""


@dataclass(frozen=True, slots=True)
class Side:
    program: Program
    instances: Sequence[Instance]
    cost: int

    def run(self, kind: type[_Machine], start: Start, carries: bool = False) -> _Machine:
        machine = kind(self.program, start, carries)
        machine.run(self.instances)
        return machine


class Comparison:
    """`NoValueError` means that these sizes and data tell nothing."""

    def __init__(self, source: Side, target: Side, start: Start) -> None:
        self._source, self._target, self._start = source, target, start
        self._carries = False

    def difference(self, budget: Budget, forgives_rounding: bool) -> Difference | None:
        start, visible = self._start, self._start.variables.visible
        before = self._source.run(Machine, start)
        if any(self._outside(before)):
            raise NoValueError("the source leaves an array")
        after = self._target.run(Machine, start)
        if any(self._outside(after)):
            budget.spend(self._target.cost)
            self._carries = True
            after = self._target.run(Machine, start, carries=True)
        for array, subscripts in self._outside(after):
            if array not in visible:
                raise NoValueError("the target leaves a temporary")
            if (writer := after.memory[array].writers.get(subscripts)) is not None:
                return Difference(Element(array, subscripts), stray=writer)
        unequal = list(self._unequal(before, after))
        clear = [each for each in unequal if not each.is_slight]
        if not forgives_rounding or not clear:
            return None if forgives_rounding else next(iter(clear or unequal), None)
        budget.spend(self._source.cost + self._target.cost)
        traces = self._traces()
        examined = islice(clear, _MOST_EXAMINED)
        return next((d for d in examined if _is_past_rounding(*_terms(traces, d.element))), None)

    def parting(self, element: Element) -> Parting:
        variables = self._start.variables
        return parting(
            *_terms(self._traces(), element), variables.arrays.keys() - variables.visible
        )

    def _traces(self) -> tuple[Tracer, Tracer]:
        start = self._start
        return self._source.run(Tracer, start), self._target.run(Tracer, start, self._carries)

    def _outside(self, machine: Machine) -> Iterator[Element]:
        for array, cells in machine.memory.items():
            extents = self._start.extents(array)
            yield from (Element(array, at) for at in cells if not is_within(at, extents))

    def _unequal(self, before: Machine, after: Machine) -> Iterator[Difference]:
        for array, ours in before.memory.items():
            if array in self._start.variables.visible:
                theirs = after.memory[array]
                for at in ours.writers | theirs.writers:
                    if not are_equal(one := ours[at], other := theirs[at]):
                        yield Difference(Element(array, at), is_slight=_are_close(one, other))


def _are_close(one: Number, other: Number) -> bool:
    return isinstance(one, float) and abs(one - other) < _NEGLIGIBLE * max(abs(one), abs(other))


def _terms(traces: tuple[Tracer, Tracer], element: Element) -> tuple[Term, Term]:
    one, other = (trace.memory[element.array][element.subscripts] for trace in traces)
    return one, other


def _is_past_rounding(one: Term, other: Term) -> bool:
    """Cancellation can blow rounding up to any size, so it is measured for each value."""
    return abs(one.value - other.value) > _MARGIN * (rounding_error(one) + rounding_error(other))
