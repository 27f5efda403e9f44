"""Runs a concurrent loop one iteration after the other, each as if on a thread of its own."""

import math
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from typing import Any, NamedTuple

from recover.ir import build, walk
from recover.ir.interpreter.compiler import Code
from recover.ir.interpreter.expressions import Evaluator
from recover.ir.interpreter.halts import CannotRun
from recover.ir.interpreter.memory import Allocation, innermost
from recover.ir.interpreter.races import Detector
from recover.ir.nodes import Body, Declare, For, Loop, Op, Scalar, Storage, Together, Var, While
from recover.poly.marks import VECTORIZE
from recover.poly.scop import c_types


def needing_cells(body: Body) -> Iterator[Var]:
    """The variables on which strands may race, or whose copies they combine."""
    for node in walk.statements(body):
        mode = node.concurrency if isinstance(node, Loop) else None
        if isinstance(node, Loop | Together) and (mode or isinstance(node, Together)):
            own = {
                each.var if isinstance(each, Declare) else each.counter
                for each in walk.statements(node.body)
                if isinstance(each, Declare | For)
            }
            shared = walk.assigned(node.body) - own - set(mode.private if mode else ())
            yield from (var for var in shared if var.storage is not Storage.TEMPORARY)
        if mode:
            yield from (*mode.lastprivate, *dict(mode.reductions))


def counter_of(loop: Loop) -> Var | None:
    if isinstance(loop, For):
        return loop.counter
    assert isinstance(loop, While) and loop.concurrency
    stepped = map(walk.defined_by, walk.statements(loop.step))
    named = (var for var in stepped if var and var.storage is not Storage.TEMPORARY)
    return loop.concurrency.counter or next(named, None)


def _identity(operator: str, type_: Scalar) -> Any:
    if operator in ("min", "max"):
        low, high = c_types.span(type_) if type_.is_integer else (-math.inf, math.inf)
        return high if operator == "min" else low
    number = {"*": 1, "&": -1}.get(operator, 0)
    return c_types.converted(number, type_) if type_.is_integer else float(number)


class _Run(NamedTuple):
    """One open run of a loop, with the `numbers` of its iterations and each thread's `copies`."""

    is_concurrent: bool
    numbers: Iterator[int]
    copies: list[dict[Var, Any]]


class Team:
    """The clauses of one loop. `counters` are its own, and those of the teams around it."""

    def __init__(
        self,
        evaluator: Evaluator,
        detector: Detector | None,
        slots: Mapping[Var, list[Any]],
        loop: Loop,
        counters: list[Var | None],
    ) -> None:
        mode = loop.concurrency
        assert mode
        self._evaluator, self._detector, self._slots, self._mode = evaluator, detector, slots, mode
        self._reductions, self._counter = dict(mode.reductions), counters[-1]
        listed = dict.fromkeys((*mode.private, *mode.lastprivate, *self._reductions))
        self._copied = [var for var in listed if var not in counters]
        # The counters of vector loops keep their last values, those of collapsed ones too.
        inner = (node for node in walk.statements(loop.body) if isinstance(node, Loop))
        linear = [
            counter_of(node) for node in inner if node.concurrency and VECTORIZE in mode.kinds
        ]
        self._kept = {*mode.lastprivate, *linear}
        self._addresses = {
            var: evaluator.address(var) for var in self._copied if not evaluator.is_register(var)
        }
        self._condition = evaluator.truth(mode.condition or build.ONE)
        self._count = self._counter and evaluator.expression(build.read(self._counter))
        self._runs: list[_Run] = []

    def loop(self, sequential: Code) -> Code:
        mode, detector = self._mode, self._detector

        counter, evaluator = mode.counter, self._evaluator
        is_kept = counter in mode.lastprivate or VECTORIZE in mode.kinds

        def run() -> Any:
            original = evaluator.originals.pop(counter, None) if counter else None
            is_concurrent = bool(self._condition()) and not mode.is_overstated
            copies: list[dict[Var, Any]] = []
            self._runs.append(_Run(is_concurrent, count(), copies))
            if is_concurrent and detector:
                detector.fork(mode)
            try:
                jump = sequential()
            finally:
                self._runs.pop()
            if is_concurrent and detector:
                detector.join()
            self._combine(copies)
            if counter and not is_kept and evaluator.is_register(counter):
                self._slots[counter][0] = original
            return jump

        return run

    def iteration(self, body: Code) -> Code:
        def run() -> Any:
            is_concurrent, numbers, copies = self._runs[-1]
            number = next(numbers)
            thread = number // self._mode.chunk if is_concurrent else 0
            if is_concurrent and self._detector and self._counter and self._count:
                self._detector.begin(thread, self._counter.name, self._count())
            elif is_concurrent and self._detector:
                self._detector.begin(thread, "", f"iteration {number + 1}")
            is_new = thread == len(copies)
            own = map(self._copy, self._copied) if is_new else copies.pop().values()
            originals = self._exchange([*own])
            jump = body()
            copies.append(dict(zip(self._copied, self._exchange(originals), strict=True)))
            return jump

        return run

    def _exchange(self, contents: list[Any]) -> list[Any]:
        before = [self._slots[var][0] for var in self._copied]
        for var, content in zip(self._copied, contents, strict=True):
            self._slots[var][0] = content
        return before

    def _copy(self, var: Var) -> Any:
        """A `lastprivate` one may be `firstprivate` too. If not, any first value is possible."""
        starts_set = var in (*self._mode.firstprivate, *self._mode.lastprivate)
        if var not in self._addresses:
            return self._slots[var][0] if starts_set else None
        original: Allocation = self._addresses[var]()[0]
        copy = Allocation(var.name, original.element, original.shape, original.shape_of)
        if var in self._reductions:
            identity = _identity(self._reductions[var], self._element(var))
            copy.first = lambda *_: identity
        elif starts_set:
            copy.first = lambda _, offset: original.value(offset)
        return copy, 0

    def _element(self, var: Var) -> Scalar:
        if not isinstance(element := innermost(var.type), Scalar):
            raise CannotRun(f"{var.name} is in a reduction, but is no number")
        return element

    def _combine(self, copies: list[dict[Var, Any]]) -> None:
        """Partial results come in backwards, which is one order that threads may take."""
        state, mode = self._evaluator.state, self._mode
        detector = self._detector if self._detector and self._detector.strands else None
        for var in self._copied if copies else ():
            if detector and var in (*self._reductions, *mode.lastprivate):
                for offset in copies[-1][var][0].cells:  # Threads around the loop share this.
                    detector.access((self._addresses[var]()[0], offset), True, mode.span)
            if var in self._reductions:
                type_, original = self._element(var), self._addresses[var]()[0]
                fold = self._fold(self._reductions[var], type_)
                for copy in reversed(copies):
                    for offset, part in copy[var][0].cells.items():
                        total = state.load((original, offset), type_, mode.span)
                        original.cells[offset] = fold(total, part)
            elif var in self._kept and var not in self._addresses:
                self._slots[var][0] = copies[-1][var]
            elif var in self._kept:
                self._addresses[var]()[0].cells.update(copies[-1][var][0].cells)

    def _fold(self, operator: str, type_: Scalar) -> Callable[[Any, Any], Any]:
        operand = build.cast(build.ZERO, type_)
        return self._evaluator.operation(Op(type_, operator, (operand, operand), wraps=True))
