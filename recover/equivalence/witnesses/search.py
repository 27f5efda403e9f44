"""Differential testing: the search for sizes and data on which a target goes wrong."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from recover.check.pairs import FunctionPair, Program
from recover.check.verdict import Refuted, Unknown
from recover.check.witnesses import Comparison, Trial, has_stored, refuted
from recover.equivalence.witnesses.divergence import first_divergence
from recover.equivalence.witnesses.inputs import KINDS, SIGNED, Data, InputSpace, Sizes
from recover.equivalence.witnesses.terms import Input, Term, Tracer
from recover.ir import walk
from recover.ir.interpreter.expressions import Constants
from recover.ir.interpreter.halts import CannotRun, Halt, OutOfSteps, Race
from recover.ir.interpreter.machine import outside_variables, reached
from recover.ir.interpreter.state import Inputs
from recover.ir.nodes import Assign, Const, Pointer, Scalar
from recover.poly.scop.assumptions import Doubt
from recover.poly.scop.findings import Violation
from recover.poly.scop.mismatch import Mismatch, spelled_sizes
from recover.support import clock
from recover.support.errors import Span

# In steps of the source, of which some hundred thousand take a second.
_FOR_SMALL_SIZES = 120_000
_FOR_CONSTANTS = 250_000
_FOR_SUSPECTS = 600_000
_FOR_LOWERING = 300_000
_FOR_FIXED_SIZES = 2_500_000
_PER_RUN = 150
"""What a run costs, however short it is."""
_CHEAP = 3_000
"""Beyond so many steps, a run that shows nothing is not repeated on other data."""
_TRACED = 200_000
_SCANNED = 8
_MOST_NAMED = 3
_MORE_DATA = tuple(SIGNED._replace(seed=seed) for seed in range(1, 9))
"""Two orders of a short sum often round alike."""


class _Found(NamedTuple):
    sizes: Sizes
    data: Data
    trial: Trial


class _Search:
    """Trials of one pair. `agreeing` collects the sizes at which no difference was seen."""

    def __init__(
        self, pair: FunctionPair, constants: Constants | None = None, races_only: bool = False
    ) -> None:
        self.comparison, self._races_only = Comparison(pair, constants), races_only
        self.space = InputSpace(self.comparison)
        self.agreeing: list[Sizes] = []
        self.hindrance: Halt | None = None
        self.is_too_large = False
        """Whether the last sizes that were tried took too long."""
        self._steps = 0
        self._overrunning: _Found | None = None
        self._has_stayed_within = False

    def first(
        self, candidates: Iterable[Sizes], steps: int, kinds: tuple[Data, ...] = KINDS
    ) -> _Found | None:
        """A witness at one of these sizes. One of rounding is taken only if there is no other."""
        self._steps, slight, seen = steps, None, []
        for sizes in candidates:
            if sizes in seen or self._steps <= 0 or clock.seconds_left() <= 0:
                continue
            seen.append(sizes)
            found = self._tried(sizes, kinds)
            if found and not found.trial.is_rounding:
                return found
            slight = slight or found
        return slight

    def _tried(self, sizes: Sizes, kinds: tuple[Data, ...]) -> _Found | None:
        slight = None
        for data in kinds:
            trial = self._trial(self.space.inputs(sizes, data))
            self._steps -= trial.source.steps + _PER_RUN
            self.is_too_large = isinstance(trial.hindrance, OutOfSteps)
            if trial.hindrance:
                self.hindrance = self.hindrance or trial.hindrance
            elif trial.source.overruns:
                if trial.witness:
                    self._overrunning = self._overrunning or _Found(sizes, data, trial)
                    return None
            elif trial.source.steps and not self._has_stayed_within:
                self._has_stayed_within = has_stored(trial.source)
            if trial.witness and not trial.is_rounding:
                return _Found(sizes, data, trial)
            if trial.witness:
                slight = slight or _Found(sizes, data, trial)
            elif not trial.hindrance and sizes not in self.agreeing:
                self.agreeing.append(sizes)
            if self._steps <= 0 or (trial.source.steps > _CHEAP and not trial.hindrance):
                break
        return slight

    def _trial(self, inputs: Inputs) -> Trial:
        if not self._races_only:
            return self.comparison.confirm(inputs, self._steps)
        outcome = self.comparison.target.run(inputs, self._steps)
        if isinstance(outcome.halt, Race):
            return Trial(outcome, refuted(outcome.halt))
        return Trial(outcome, hindrance=outcome.halt)

    @property
    def overrunning(self) -> _Found | None:
        """A witness in which the source leaves its declared extents, as it seems to be meant to."""
        return None if self._has_stayed_within else self._overrunning

    def anywhere(self, suspects: list[Sizes]) -> _Found | None:
        """Positive sizes come first, and the witness is at the least ones that can be found."""
        space = self.space
        near = [sizes for suspect in suspects for sizes in space.around(suspect)]
        positive = [sizes for sizes in near if _is_positive(sizes, space.bounds)]
        rounds = [
            (space.small(), _FOR_SMALL_SIZES),
            (positive, _FOR_SUSPECTS),
            (space.past_constants() if space.free else (), _FOR_CONSTANTS),
            ([sizes for sizes in near if sizes not in positive], _FOR_SUSPECTS),
        ]
        for candidates, steps in rounds:
            if found := self.first(candidates, steps):
                return self._lowered(found)
            if self.is_too_large and not self.agreeing and not suspects:
                break
        return self.overrunning

    def _lowered(self, found: _Found) -> _Found:
        """Each size lowered in turn, as far as something still shows."""
        self._steps, before = _FOR_LOWERING, None
        kinds = tuple(dict.fromkeys((found.data, *KINDS)))

        def shows(name: str, value: int) -> bool:
            nonlocal found
            lower = self._tried(found.sizes | {name: value}, kinds) if self._steps > 0 else None
            # A plain fault is not given up for one of rounding.
            if lower and lower.trial.is_rounding <= found.trial.is_rounding:
                found = lower
            return found is lower

        while found.sizes != before:
            before = found.sizes
            names = (name for name in self.space.free if name not in self.space.strides)
            # The small ones first, which makes the trials for the others cheap.
            for name in sorted(names, key=before.__getitem__):
                if any(shows(name, k) for k in range(1, min(found.sizes[name], _SCANNED))):
                    continue
                low = _SCANNED
                while low < found.sizes[name]:
                    if not shows(name, middle := (low + found.sizes[name]) // 2):
                        low = middle + 1
        return found

    def shown(self, sizes: Sizes, used: Iterable[str] = ()) -> Sizes:
        own = {n: k for n, k in sizes.items() if n in self.space.free or n in used}
        return own | {n: sizes.get(n, k) for n, k in self.space.named.items()}

    def traces(self, found: _Found) -> tuple[Tracer, Tracer]:
        comparison = self.comparison
        inputs = self.space.inputs(found.sizes, found.data)
        inputs = comparison.shared.completed(inputs, comparison.source, comparison.target)
        tracers = comparison.machines(Tracer)
        for tracer in tracers:
            if halt := tracer.run(inputs, 4 * _TRACED).halt:
                raise halt
        return tracers

    def explained(self, found: _Found, unknown: Unknown) -> Mismatch:
        """The witness with its sizes, and the formulas and place of the first divergence."""
        assert found.trial.witness and found.trial.witness.mismatch
        sizes = self.shown(found.sizes, found.trial.source.sizes)
        mismatch = found.trial.witness.mismatch._replace(parameters=tuple(sizes.items()))
        span = None
        if found.trial.difference and found.trial.source.steps <= _TRACED:
            with suppress(Halt):
                formulas, span = self._divergence(found)
                mismatch = mismatch._replace(formulas=formulas)
        location = span.locate() if span else mismatch.location or unknown.doubt.location
        return mismatch._replace(location=location)

    def _divergence(self, found: _Found) -> tuple[tuple[str, str], Span | None]:
        difference, tracers = found.trial.difference, self.traces(found)
        assert difference
        cell = difference.cells[0] or difference.cells[1]
        if isinstance(difference.values[0], tuple) or (cell and not cell.key):
            raise CannotRun("only the numbers of inputs and results are traced")
        terms: list[Term] = []
        for tracer, value in zip(tracers, difference.values, strict=True):
            if cell is None:
                result = tracer.functions[0].results[difference.offset]
                terms.append(tracer.term(tracer.cell(result)(), result.type, value))
            else:
                own = tracer.state.outcome.memory.get(cell.key, cell)
                type_ = cell.leaf(difference.offset)[0] or Scalar.INT
                terms.append(tracer.term((own, difference.offset), type_, value))
        formulas, span = first_divergence(*terms)
        if span is None and cell and isinstance(terms[1], Input):
            span = _store_to(cell.key, tracers[1])
        return formulas, span


def _store_to(key: str, target: Tracer) -> Span | None:
    """A statement of the target that stores to an array, and so perhaps should have run."""
    for node in walk.statements(target.functions[0].body):
        if isinstance(node, Assign):
            operands = (v for part in walk.place_operands(node.place) for v in walk.variables(part))
            pointers = (var for var in operands if isinstance(var.type, Pointer))
            if (var := walk.root(node.place) or next(pointers, None)) and target.keys.get(
                var
            ) == key:
                return node.span
    return None


def _is_positive(sizes: Mapping[str, int], names: Iterable[str]) -> bool:
    return all(sizes.get(name, 1) > 0 for name in names)


def _scaled_down(period: int) -> Constants:
    """Takes each large constant to one near `period`, with its remainder and neighbours."""

    def scaled(node: Const) -> int:
        size = abs(value := int(node.value))
        if not 2 * period < size < 1 << 24:
            return value
        smaller = (size + 2) % period + period - 2
        return smaller if value > 0 else -smaller

    return scaled


def _named(values: Mapping[str, int]) -> Constants:
    return lambda node: values.get(node.name, int(node.value))


class _Refutation:
    def __init__(self, pair: FunctionPair, unknown: Unknown, races_only: bool) -> None:
        self._pair, self._unknown, self._races_only = pair, unknown, races_only
        self._search = _Search(pair, races_only=races_only)
        self._faults: list[Mismatch | Violation] = []
        if candidate := unknown.candidate:
            self._faults = [*filter(None, [candidate.mismatch]), *candidate.violations]

    def answer(self) -> Refuted | Unknown:
        unknown, search = self._unknown, self._search
        own = [dict(fault.parameters) for fault in self._faults]
        positive = [sizes for sizes in own if _is_positive(sizes, search.space.bounds)]
        if unknown.candidate and self._is_borne_out(positive):
            return unknown.candidate
        if guess := _guess(self._pair):
            return self._doubted(f"Their results were not compared: {guess}")
        found = search.anywhere([*own, *map(dict, unknown.suspects)])
        is_too_large = (
            not found and not search.agreeing and isinstance(search.hindrance, OutOfSteps)
        )
        hint = self._at_other_sizes() if is_too_large else None
        if hint:
            found = search.first([search.space.completed({}, 1)], _FOR_FIXED_SIZES)
        if (
            unknown.candidate
            and found
            and found.sizes in (search.space.completed(s, 1) for s in own)
        ):
            return unknown.candidate
        if found:
            return Refuted(mismatch=search.explained(found, unknown))
        if hint:
            return self._doubted(f"At other sizes than the file's, {hint}")
        if search.agreeing:
            seen = "No race was seen" if self._races_only else "No difference was seen"
            return self._doubted(seen + _at([*map(search.shown, search.agreeing)]))
        cause = search.hindrance.cause if search.hindrance else "the time ran out"
        if isinstance(search.hindrance, OutOfSteps):
            cause = "even the smallest sizes take too long"
        failed = "It was not run" if self._races_only else "Their results were not compared"
        return self._doubted(failed if cause in unknown.doubt.cause else f"{failed}: {cause}")

    def _is_borne_out(self, own: list[Sizes]) -> bool:
        """Whether a run at the candidate's sizes goes wrong, or one at less if those are fixed."""
        search, kinds = self._search, (*KINDS, *_MORE_DATA)
        candidates = [search.space.completed(sizes, 1) for sizes in own]
        if search.first(candidates, _FOR_SMALL_SIZES, kinds):
            return True
        if not search.is_too_large:
            return False
        return self._shows_scaled_down(own) or bool(search.first(candidates, _FOR_FIXED_SIZES))

    def _shows_scaled_down(self, own: list[Sizes]) -> bool:
        """Scaling may break a right program, so the run must go wrong as the candidate says."""
        reasons = {fault.reason for fault in self._faults}
        for period in (8, 32):
            scaled = _scaled_down(period)
            search = _Search(self._pair, scaled, self._races_only)
            sizes = [{n: scaled(Const(Scalar.LONG, k)) for n, k in each.items()} for each in own]
            near = [near for each in sizes for near in search.space.around(each)]
            if found := search.first(near, _FOR_SUSPECTS):
                if not found.trial.difference:
                    if (
                        "race" in reasons
                        and search.explained(found, self._unknown).reason == "race"
                    ):
                        return True
                    continue
                with suppress(Halt):
                    source, target = search.traces(found)
                    if "order" not in reasons or source.stores == target.stores:
                        return True
        return False

    def _at_other_sizes(self) -> Mismatch | None:
        """The file may rely on the values of its named sizes, so this is only a hint."""
        names = self._search.space.named
        for size in (1, 2, 4, 7) if names else ():
            values = {name: min(value, size) for name, value in names.items()}
            search = _Search(self._pair, _named(values), self._races_only)
            if found := search.first([search.space.completed(values, size)], _FOR_SMALL_SIZES):
                return search.explained(found, self._unknown)
        return None

    def _doubted(self, seen: str) -> Unknown:
        cause, location = self._unknown.doubt
        if self._faults and str(self._faults[0]) not in cause:
            cause += f": {self._faults[0]}"
        return replace(self._unknown, doubt=Doubt(f"{cause}. {seen}", location))


def _guess(pair: FunctionPair) -> str:
    """Why a difference between two runs might be none between the two files."""
    functions = [*reached(*pair.source), *reached(*pair.target)]
    if not all(var.is_declared for each in functions for var in walk.variables(each.body)):
        return "some variables have no declarations"
    ours, theirs = (
        [var for var in side.function.arguments if not var.is_extent]
        for side in (pair.source, pair.target)
    )
    for position, other in enumerate(theirs):
        own = pair.variables.get(other)
        if own and own.name != other.name.lstrip("%") and own not in ours[position : position + 1]:
            return f"it is only a guess that the target's {other.name} is {own.name}"
    return ""


def _at(agreeing: list[Sizes]) -> str:
    if not agreeing[0]:
        return ""
    largest = sorted(agreeing, key=lambda sizes: -sum(sizes.values()))
    named = "; ".join(spelled_sizes(sizes.items()) for sizes in largest[:_MOST_NAMED])
    others = len(largest) - _MOST_NAMED
    return f" at {named}; or at {others} smaller sizes" if others > 0 else f" at {named}"


def refute(pair: FunctionPair, unknown: Unknown) -> Refuted | Unknown:
    """A witness against the target, or else the doubt with what the runs have shown."""
    with clock.overtime():
        return _Refutation(pair, unknown, races_only=False).answer()


def refute_races(program: Program, unknown: Unknown) -> Refuted | Unknown:
    """A run of one function that races, or else the doubt with what the runs have shown."""
    variables = {var: var for var in outside_variables(reached(*program))}
    with clock.overtime():
        return _Refutation(FunctionPair(program, program, variables), unknown, True).answer()
