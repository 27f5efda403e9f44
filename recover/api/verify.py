"""Whether a target or a script is legal, and if not, why."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from recover.analysis.dependences import Dependences
from recover.analysis.order import same_order
from recover.api.changes import Target
from recover.api.diff import diff_pair
from recover.api.inputs import DEFAULTS, Input, ScriptInput, need_one
from recover.api.legality import legality_of, refuting
from recover.api.outcomes import Unpaired, load_outcomes, program_text, runnable, with_way_out
from recover.api.places import located
from recover.api.verdict import Verdict as Verdict
from recover.equivalence.pair import Pair
from recover.poly.flat import FlatSchedule
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import Doubt
from recover.poly.scop.findings import Violation
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.legality import Legality
from recover.poly.scop.mismatch import MismatchError, UnorderedError
from recover.poly.scop.reading import ReadOptions
from recover.support.clock import TIMEOUT, time_limit
from recover.support.errors import InputError, RecoverError, Text, ToolError, UndecidedError
from recover.transform.script import Script

MOST_VIOLATIONS = 100
_WITNESSES_RUN = 4
_MOST_PIECES_BLAMED = 24
"""With more further pieces than these, the search for a script costs far more than the verdict."""
_UNREAD = Kernel("", Schedule((), ()))
_CONTRADICTION = Doubt(
    "isl proves the target legal, but the run contradicts that: an assumption does not hold for"
    " these files, or recover has a bug"
)


class _Files(NamedTuple):
    """Two programs, and how to run them."""

    source: Text
    target: Text
    options: ReadOptions
    extents: Mapping[str, str]


def verify(
    source: Input,
    target: Target = None,
    *,
    script: ScriptInput | None = None,
    native: bool = False,
    extents: Mapping[str, str] | None = None,
    timeout: float | None = TIMEOUT,
    options: ReadOptions = DEFAULTS,
) -> Verdict:
    """Check a target, or the result of a script, against the source.

    `native` also compiles and runs both, and compares their results. Two programs are run as they
    are written, even if there is no proof. `extents` then gives the number of elements behind a
    pointer, as a formula in the other arguments. For a program, the search for a proof or a witness
    ends within `timeout` seconds.
    """
    with time_limit(timeout if program_text(target) else None):
        outcomes = load_outcomes(source, target, script, options)
        need_one([(outcome.kernel or _UNREAD).name for outcome in outcomes])
        return verify_all(outcomes, source, target, native, extents or {}, options)[0]


def verify_all(
    outcomes: Iterable[Pair | Unpaired],
    source: Input,
    target: Target,
    native: bool,
    extents: Mapping[str, str],
    options: ReadOptions,
) -> list[Verdict]:
    texts = runnable(source, target) if native else None
    if extents and not texts:
        raise InputError("--extent is for --native with two programs that it can run")
    if texts:
        found = [(outcome, _found(outcome)) for outcome in outcomes]  # Runs are not on the clock.
        with time_limit(None):
            return [_tested(*each, _Files(*texts, options, extents)) for each in found]
    verdicts, errors = [], []
    for outcome in outcomes:
        try:
            verdicts.append(_verdict(outcome, native))
        except (InputError, UndecidedError) as error:
            errors.append(error)
    if errors and all(verdict.passed for verdict in verdicts):
        raise with_way_out(errors[0], source, target)
    skipped = tuple(f"another SCoP has no verdict: {Doubt(e.cause, e.location)}" for e in errors)
    return [replace(verdict, notes=verdict.notes + skipped) for verdict in verdicts]


def _verdict(outcome: Pair | Unpaired, native: bool = False) -> Verdict:
    try:
        if isinstance(outcome, Pair):
            return verify_pair(outcome, native=native)
        raise outcome.error
    except MismatchError as error:
        kernel = outcome.kernel or _UNREAD
        found = kernel.notes, kernel.assumptions, error.mismatch
        return Verdict(kernel, None, False, (), None, None, *found)
    except UnorderedError as error:
        kernel = outcome.kernel or _UNREAD
        return Verdict(kernel, None, True, notes=error.notes, assumptions=error.assumptions)


def _found(outcome: Pair | Unpaired) -> Verdict:
    """A verdict, if only that there is no proof."""
    try:
        return _verdict(outcome)
    except (InputError, UndecidedError) as error:
        doubt = Doubt(error.cause.removeprefix("no verdict: "), error.location)
        return Verdict(outcome.kernel or _UNREAD, None, None, doubt=doubt)


def _tested(outcome: Pair | Unpaired, verdict: Verdict, files: _Files) -> Verdict:
    """The verdict, after the two files have been run."""
    from recover.api.native import run_files

    source, target, options, extents = files
    try:
        sizes = _witness_sizes(verdict)
        check = run_files(
            source, target, options, kernel=outcome.kernel, also_at=sizes, extents=extents
        )
    except (InputError, ToolError, UndecidedError) as error:
        if verdict.legal is None or (extents and isinstance(error, InputError)):
            raise
        verdict = replace(verdict, notes=(*verdict.notes, f"the files were not run: {error.cause}"))
        return _replayed(verdict, outcome) if isinstance(outcome, Pair) else verdict
    verdict = replace(verdict, native=check)
    # A run is of a whole function, and so does not speak of one region among several.
    if check.agrees or verdict.legal is False or (verdict.legal and " #" in verdict.kernel.name):
        return verdict
    return replace(verdict, legal=False, doubt=verdict.doubt or _CONTRADICTION)


def _witness_sizes(verdict: Verdict) -> list[dict[str, int]]:
    witnesses = [verdict.mismatch] if verdict.mismatch else verdict.violations
    sizes = dict.fromkeys(witness.parameters for witness in witnesses)
    return [dict(values) for values in islice(sizes, _WITNESSES_RUN)]


def verify_pair(pair: Pair, *, native: bool = False) -> Verdict:
    kernel, script = pair.kernel, pair.script
    if kernel.has_accesses or not (native or _keeps_order(pair)):
        with refuting(pair.premises):
            dependences = Dependences(kernel)
            found = legality_of(dependences, pair.target, pair.premises, MOST_VIOLATIONS).settled()
    else:
        found = Legality(_keeps_order(pair) or None, (), pair.premises.assumptions)
    violations = located(found.violations, pair.premises)
    if violations:
        pieces = len(pair.target.statements) - len(pair.source.statements)
        with suppress(RecoverError):  # The verdict stands without a step to blame.
            if script is None and pieces <= _MOST_PIECES_BLAMED:
                script = diff_pair(pair).script
            violations = with_steps(dependences, violations, script) if script else violations
    notes = (*pair.notes, *filter(None, [found.way_out]))
    outcome = found.legal, violations, script, None, notes, found.assumptions
    verdict = Verdict(kernel, pair.target, *outcome)
    with time_limit(None):
        return _replayed(verdict, pair) if native else verdict


def _replayed(verdict: Verdict, pair: Pair) -> Verdict:
    """The verdict, after the source's statements have been run in both orders."""
    from recover.native.comparison import compare

    script = diff_pair(pair).script if verdict.script is None else verdict.script
    kernel = pair.kernel.without_copies() if pair.premises.has_storage else pair.kernel
    check = compare(kernel, script.apply(pair.source), also_at=_witness_sizes(verdict))
    if pair.premises.is_inferred:
        note = "the native check ran the target's order as it was read, not the target's own file"
        check = replace(check, notes=(*check.notes, note))
    return replace(verdict, script=script, native=check)


def _keeps_order(pair: Pair) -> bool:
    """Whether the target runs nothing in another order, nor at the same time."""
    is_serial = not any(mark.is_concurrent for s in pair.target for mark in s.marks)
    return is_serial and same_order(FlatSchedule.of(pair.source), pair.target_as_read)


def with_steps(
    dependences: Dependences, violations: Iterable[Violation], script: Script
) -> tuple[Violation, ...]:
    """Each violation with the step from which it stays broken, the earliest first."""
    states = list(script.trace(dependences.kernel.schedule))

    def blamed(violation: Violation) -> Violation:
        step = len(script) if dependences.breaks(states[-1], violation) else 0
        while step and dependences.breaks(states[step - 1], violation):
            step -= 1
        return replace(violation, step=step or None)  # The source's own marks may race.

    return tuple(sorted(map(blamed, violations), key=lambda violation: violation.step or 0))
