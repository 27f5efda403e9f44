"""Two programs side by side at one set of sizes: is there an element that ends up different?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, TypeVar

from recover.equivalence.evaluation.arithmetic import NoValueError, Number
from recover.equivalence.evaluation.instances import Budget, Instance
from recover.equivalence.evaluation.machine import Machine, Program
from recover.equivalence.evaluation.memory import Data, Element, Start
from recover.equivalence.evaluation.parting import Parting, parting
from recover.equivalence.evaluation.rows import Sizes
from recover.equivalence.evaluation.terms import Term, Tracer, are_equal, rounding_error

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
    sizes: Sizes
    instances: Sequence[Instance]
    cost: int

    def run(self, kind: type[_Machine], data: Data, carries: bool = False) -> _Machine:
        machine = kind(self.program, Start(self.program.variables, self.sizes, data), carries)
        machine.run(self.instances)
        return machine


class Comparison:
    """`NoValueError` means that these sizes and data tell nothing."""

    def __init__(self, source: Side, target: Side, data: Data) -> None:
        self._source, self._target, self._data = source, target, data
        self._visible = source.program.variables.visible
        self._carries = False

    def difference(self, budget: Budget, forgives_rounding: bool) -> Difference | None:
        before = self._source.run(Machine, self._data)
        if any(before.strays()):
            raise NoValueError("the source leaves an array")
        after = self._target.run(Machine, self._data)
        if any(after.strays()):
            budget.spend(self._target.cost)
            self._carries = True
            after = self._target.run(Machine, self._data, carries=True)
        for array, subscripts in after.strays():
            if array not in self._visible:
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
        arrays = (side.program.variables.arrays for side in (self._source, self._target))
        temporaries = {name for own in arrays for name in own} - self._visible
        one, other = _terms(self._traces(), element)
        is_rounding = _are_close(one.value, other.value) and not _is_past_rounding(one, other)
        return parting(one, other, temporaries)._replace(is_rounding=is_rounding)

    def _traces(self) -> tuple[Tracer, Tracer]:
        data = self._data
        return self._source.run(Tracer, data), self._target.run(Tracer, data, self._carries)

    def _unequal(self, before: Machine, after: Machine) -> Iterator[Difference]:
        for array, ours in before.memory.items():
            if array in self._visible:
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
