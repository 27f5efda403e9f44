"""Differential testing of one pair of functions, within budgets of steps."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from recover.check.pairs import FunctionPair
from recover.check.verdict import Unknown
from recover.equivalence.witnesses.conditions import Sizes
from recover.equivalence.witnesses.confirmation import Comparison, Trial, has_stored, refuted
from recover.equivalence.witnesses.divergence import first_divergence
from recover.equivalence.witnesses.inputs import KINDS, Data, InputSpace
from recover.equivalence.witnesses.sizes import Candidates
from recover.equivalence.witnesses.terms import Input, Term, Tracer
from recover.ir import build, walk
from recover.ir.interpreter.expressions import Constants
from recover.ir.interpreter.halts import CannotRun, Halt, OutOfSteps, Race
from recover.ir.interpreter.machine import Machine
from recover.ir.interpreter.state import Inputs
from recover.ir.nodes import Assign, Body, Const, Loop, Pointer, Scalar
from recover.poly.scop.mismatch import Mismatch
from recover.support import clock
from recover.support.errors import Span

# In steps of each side, of which some hundred thousand take a second.
FOR_SMALL_SIZES = 120_000
_FOR_TILES = 120_000
_FOR_REMAINDERS = 60_000
_FOR_BLOCKS = 450_000
_IN_BRIEF, _BRIEF_ROUNDS = 15_000, 3
FOR_SUSPECTS = 600_000
_FOR_LOWERING = 300_000
_FOR_A_START = 20_000
"""A run that cannot end may still meet a race."""
_PER_RUN = 150
"""What a run costs, however short it is."""
_WATCHED = 4
"""How many times as long a step takes if races are looked for."""
_CHEAP = 3_000
"""Beyond so many steps, a run that shows nothing is not repeated on other data."""
_TRACED = 60_000
_SCANNED = 8


class Found(NamedTuple):
    sizes: Sizes
    data: Data
    trial: Trial


class Trials:
    """Trials of one pair. `agreeing` collects the sizes at which no difference was seen."""

    def __init__(
        self, pair: FunctionPair, constants: Constants | None = None, races_only: bool = False
    ) -> None:
        self.comparison, self._races_only = Comparison(pair, constants), races_only
        self.space = InputSpace(self.comparison)
        self.candidates = Candidates(self.space)
        self.agreeing: list[Sizes] = []
        self._ended: list[Sizes] = []
        """The sizes that have been tried on all the usual kinds of data."""
        self.hindrance: Halt | None = None
        self.is_too_large = False
        """Whether the last sizes that were tried took too long."""
        self._steps, source = 0, self.comparison.source
        self._iterations = _iterations(source.functions[0].body, source)
        self._overrunning: Found | None = None
        self._misaligned: Found | None = None
        self._has_stayed_within = self._has_reached_loop = False

    def first(
        self, candidates: Iterable[Sizes], steps: int, kinds: tuple[Data, ...] = KINDS
    ) -> Found | None:
        """A witness at one of these sizes. One of rounding is taken only if there is no other."""
        self._steps = min(steps, _FOR_A_START) if self._iterations > steps else steps
        slight, seen = None, []
        for sizes in candidates:
            if self._steps <= 0 or clock.seconds_left() <= 0:
                break
            if sizes in seen or (sizes in self._ended and {*kinds} <= {*KINDS}):
                continue
            seen.append(sizes)
            found = self._tried(sizes, kinds)
            if found and not found.trial.is_rounding:
                return found
            slight = slight or found
            if kinds is KINDS and not found and self._steps > 0 and not self.is_too_large:
                self._ended.append(sizes)
        return slight

    def _tried(self, sizes: Sizes, kinds: tuple[Data, ...]) -> Found | None:
        slight, most_steps = None, self._steps
        for data in kinds:
            trial = self._trial(self.space.inputs(sizes, data), min(most_steps, self._steps))
            target = self.comparison.target
            weight = _WATCHED if target.is_concurrent else 1
            self._steps -= (
                trial.source.steps + weight * target.state.outcome.steps
            ) // 2 + _PER_RUN
            if data is kinds[0]:
                self.is_too_large = isinstance(trial.hindrance, OutOfSteps)
                most_steps = 10 * max(trial.source.steps, _CHEAP)  # Data may be bounds.
            if trial.hindrance:
                if not self._has_reached_loop:
                    self.hindrance = trial.hindrance
                self._has_reached_loop |= trial.source.has_reached_loop
            elif trial.source.overruns:
                if trial.witness:
                    self._overrunning = self._overrunning or Found(sizes, data, trial)
                    return None
            elif trial.source.steps and not self._has_stayed_within:
                self._has_stayed_within = has_stored(trial.source)
            if (trap := target.state.outcome.misaligned) and not trial.hindrance:
                self._misaligned = self._misaligned or Found(
                    sizes, data, Trial(trial.source, refuted(trap))
                )
            if trial.witness and not trial.is_rounding:
                return Found(sizes, data, trial)
            if trial.witness:
                slight = slight or Found(sizes, data, trial)
            elif not trial.hindrance and (shown := self._shown(sizes, trial)) not in self.agreeing:
                self.agreeing.append(shown)
            if self._steps <= 0 or (trial.source.steps > _CHEAP and not trial.hindrance):
                break
        return slight

    def _trial(self, inputs: Inputs, most_steps: int) -> Trial:
        if not self._races_only:
            return self.comparison.confirm(inputs, most_steps)
        outcome = self.comparison.target.run(inputs, most_steps)
        if isinstance(outcome.halt, Race):
            return Trial(outcome, refuted(outcome.halt))
        return Trial(outcome, hindrance=outcome.halt)

    @property
    def overrunning(self) -> Found | None:
        """A witness in which the source leaves its declared extents, as it seems to be meant to."""
        return None if self._has_stayed_within else self._overrunning

    def anywhere(self, suspects: list[Sizes], is_brief: bool = False) -> Found | None:
        """Positive sizes come first, and the witness is at the least ones that can be found.

        One of rounding stands if no size from 0 shows more, however brief the search was to be.
        """
        space, candidates = self.space, self.candidates
        near = [sizes for suspect in suspects for sizes in candidates.around(suspect)]
        positive = [sizes for sizes in near if is_positive(sizes, space.bounds)]
        rounds: list[tuple[Callable[[], Iterable[Sizes]], int, tuple[Data, ...]]] = [
            (candidates.small, FOR_SMALL_SIZES, KINDS),
            (lambda: positive, FOR_SUSPECTS, KINDS),
            (candidates.of_tiles, _FOR_TILES, KINDS),
            (candidates.remainders, _FOR_REMAINDERS, KINDS[:1]),
            (candidates.past_blocks, _FOR_BLOCKS, KINDS),
            (candidates.past_two_blocks, _FOR_BLOCKS, KINDS),
            (lambda: [space.completed({}, 0)], _FOR_A_START, KINDS),
            (lambda: [sizes for sizes in near if sizes not in positive], FOR_SUSPECTS, KINDS),
        ]
        slight, forgives = None, self.comparison.forgives_rounding
        for number, (sizes, steps, kinds) in enumerate(rounds):
            is_hurried = is_brief and not slight
            if number == (_BRIEF_ROUNDS if is_hurried else len(rounds) - bool(slight)):
                break
            found = self.first(sizes(), min(steps, _IN_BRIEF) if is_hurried else steps, kinds)
            if found and not found.trial.is_rounding:
                return self._lowered(found)
            if found and not slight:
                slight = self._lowered(found)
                self.comparison.forgives_rounding = True
            if self.is_too_large and not self.agreeing and not suspects and not slight:
                break
        self.comparison.forgives_rounding = forgives
        is_cut_short = is_brief and clock.seconds_left() <= 0
        # A proof may yet make an assumption of the alignment.
        misaligned = None if is_brief else self._misaligned
        return None if is_cut_short else slight or self.overrunning or misaligned

    def _lowered(self, found: Found) -> Found:
        """Each size lowered in turn, as far as something still shows."""
        self._steps, before, tried = _FOR_LOWERING, None, list[Sizes]()

        def shows(name: str, value: int) -> bool:
            nonlocal found
            kinds = tuple(dict.fromkeys((found.data, *(KINDS if value < _SCANNED else ()))))
            sizes = self.space.admitted(found.sizes | {name: value})
            is_lower = sizes[name] < found.sizes[name] and sizes not in tried
            is_lower &= all(sizes[other] <= found.sizes[other] for other in self.space.chosen)
            tried.append(sizes)
            lower = self._tried(sizes, kinds) if is_lower and self._steps > 0 else None
            # A plain fault is not given up for one of rounding.
            if lower and lower.trial.is_rounding <= found.trial.is_rounding:
                found = lower
            return found is lower

        while found.sizes != before:
            before = found.sizes
            # The small ones first, which makes the trials for the others cheap.
            for name in sorted(self.space.chosen, key=before.__getitem__):
                if any(shows(name, k) for k in range(1, min(found.sizes[name], _SCANNED))):
                    continue
                low = _SCANNED
                for edge in self.candidates.edges(name):
                    if low <= edge < found.sizes[name] and not shows(name, edge):
                        low = edge + 1
                while low < found.sizes[name]:
                    if not shows(name, middle := (low + found.sizes[name]) // 2):
                        low = middle + 1
        return found

    def _shown(self, sizes: Sizes, trial: Trial) -> Sizes:
        own = {name: size for name, size in sizes.items() if name in trial.source.sizes}
        own = {name: size for name, size in own.items() if name not in self.space.unused}
        own |= {n: k for n, k in sizes.items() if any(n in each for each in self.space.special)}
        return own | {n: sizes.get(n, k) for n, k in self.space.named.items()}

    def traces(self, found: Found) -> tuple[Tracer, Tracer]:
        comparison = self.comparison
        inputs = self.space.inputs(found.sizes, found.data)
        inputs = comparison.shared.completed(inputs, comparison.source, comparison.target)
        tracers = comparison.machines(Tracer)
        for tracer in tracers:
            if halt := tracer.run(inputs, 4 * _TRACED).halt:
                raise halt
        return tracers

    def explained(self, found: Found, unknown: Unknown) -> Mismatch:
        """The witness with its sizes, and the formulas and place of the first divergence."""
        assert found.trial.witness and found.trial.witness.mismatch
        sizes = self._shown(found.sizes, found.trial)
        mismatch = found.trial.witness.mismatch._replace(parameters=tuple(sizes.items()))
        span = None
        if found.trial.difference and found.trial.source.steps <= _TRACED:
            with suppress(Halt):
                formulas, span = self._divergence(found)
                mismatch = mismatch._replace(formulas=formulas if len({*formulas}) > 1 else ())
        location = span.locate() if span else mismatch.location or unknown.doubt.location
        return mismatch._replace(location=location)

    def _divergence(self, found: Found) -> tuple[tuple[str, str], Span | None]:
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


def _iterations(body: Body, machine: Machine) -> int:
    """An estimate for the longest nest, from the constants that its loops count up to."""
    counts = [1]
    for node in body:
        bound = None
        if isinstance(node, Loop) and getattr(node.test, "operator", "") in ("<", "<="):
            bound = build.constant_value(
                walk.operands(node.test)[1],
                lambda leaf: machine.constant(leaf) if isinstance(leaf, Const) else None,
            )
        counts += ((bound or 1) * _iterations(inner, machine) for inner in walk.bodies(node))
    return max(counts)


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


def is_positive(sizes: Mapping[str, int], names: Iterable[str]) -> bool:
    return all(sizes.get(name, 1) > 0 for name in names)
