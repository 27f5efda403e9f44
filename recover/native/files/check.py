"""The native check of two files: build both, call them at each size, and say what that showed."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from recover.analysis.sizes import Sizes, spelled
from recover.native.comparison import NativeCheck
from recover.native.files import library
from recover.native.files.adapter import adapter
from recover.native.files.caller import Caller
from recover.native.files.data import rounds
from recover.native.files.differential import THREADS, DifferentialTest, Result
from recover.native.files.function import Function, Variable, bound
from recover.native.files.layout import Layout, Trial, extent_options
from recover.native.files.sizes import plan
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.options import ReadOptions
from recover.support.errors import UndecidedError
from recover.system import tools

_MOST_LATE = 2
_FEWEST_IN_A_HURRY = 4
_STRIDE_IN_A_HURRY = 8


def compare_functions(
    source: Function,
    target: Function,
    options: ReadOptions,
    kernel: Kernel | None,
    also_at: Sequence[Sizes],
    extents: Mapping[str, str],
    deadline: float,
) -> NativeCheck:
    pairs = bound(source, target)
    if all(v.passing == "value" and not v.home for v in source.arguments) and not (
        source.globals or source.result
    ):
        raise source.refusal("it has no array, global or returned value to compare")
    layout = Layout(source, kernel, extents)
    planned = plan(layout, (*target.constants, *source.constants), also_at)
    if not planned.trials:
        cause = "no sizes are both small enough to run and within its arrays"
        cause = cause if layout.names else "its own sizes are too large"
        raise source.refusal(f"{cause}; sizes that are macros can be set with -D")
    with tools.scratch_folder() as folder:
        callers = _callers(source, target, pairs, kernel, options, folder.absolute())
        differential = DifferentialTest(*callers, layout, options.reassociate)
        results = _results(differential, planned.trials, deadline)
    run = [result for result in results if not result.source.fault]
    differing = sorted((r for r in run if r.difference), key=lambda result: not result.is_wrong)
    trials, notes = planned.trials, planned.notes
    if math.isfinite(deadline) and not any(result.source.is_late for result in results):
        trials = [trial for trial in trials if any(result.trial is trial for result in results)]
    if unreached := len(planned.trials) - len(trials):
        notes += (f"there was no time for {unreached} further sizes in the native check",)
    left_out = _left_out(trials, results)
    if not differing:
        _check_worth(source, layout, trials, left_out, run)
    return NativeCheck(
        "files",
        tuple({tuple(r.trial.sizes.values()): r.trial.sizes for r in run}.values()),
        sum(result.source.finite for result in run),
        differing[0].difference if differing else None,
        notes=() if differing else (*notes, *_notes(target, left_out, run)),
        tolerance=max(differential.tolerance(result.source) for result in run)
        * options.reassociate,
    )


def _results(
    differential: DifferentialTest, trials: Sequence[Trial], deadline: float
) -> list[Result]:
    """Up to the first that differs by more than rounding, which is then made smaller."""
    results: list[Result] = []
    if math.isfinite(deadline):  # Sizes of every kind get their turn before time runs out.
        trials = [t for k in range(_STRIDE_IN_A_HURRY) for t in trials[k::_STRIDE_IN_A_HURRY]]
    pace = math.inf
    for trial, data in rounds(trials):
        if any(result.trial is trial and result.source.fault for result in results):
            continue
        started = time.monotonic()
        if len(results) >= _FEWEST_IN_A_HURRY and started + pace * trial.cost > deadline:
            continue
        result = differential.at(trial, data)
        pace = min(pace, (time.monotonic() - started) / trial.cost)
        results.append(differential.smallest(result) if result.is_wrong else result)
        if result.is_wrong or sum(r.source.is_late for r in results) == _MOST_LATE:
            break
    return results


def _left_out(trials: Sequence[Trial], results: Sequence[Result]) -> list[Result]:
    """The reason for each size that is not compared in full. A source that is late ends all."""
    faulty = [result for result in results if result.source.fault]
    unreached = [trial for trial in trials if all(r.trial is not trial for r in results)]
    return faulty + faulty[-1:] * len(unreached)


def _callers(
    source: Function,
    target: Function,
    pairs: Mapping[Variable, Variable],
    kernel: Kernel | None,
    options: ReadOptions,
    folder: Path,
) -> tuple[Caller, Caller]:
    slots = source.variables
    program = library.build_caller(max(len(variable.extents) for variable in slots), folder)

    def caller(function: Function, own: Mapping[Variable, Variable], name: str) -> Caller:
        built = library.build(function, adapter(function, slots, own), options, folder / name)
        return Caller(program, built, function, slots, ignored(source, pairs, kernel))

    return caller(source, {v: v for v in slots}, "source.so"), caller(target, pairs, "target.so")


def ignored(
    source: Function, pairs: Mapping[Variable, Variable], kernel: Kernel | None
) -> frozenset[str]:
    """Globals that nothing reads afterwards, or that the target has no need for."""
    shared, dead = {own.name for own in pairs.values()}, kernel.dead if kernel else ()
    return frozenset(v.name for v in source.globals if v.name in dead or v.name not in shared)


def _check_worth(
    source: Function,
    layout: Layout,
    trials: Sequence[Trial],
    left_out: Sequence[Result],
    run: Sequence[Result],
) -> None:
    """Agreement is no pass if the source could hardly be run, or left nothing to compare."""
    faulty = [result for result in left_out if not (result.source.gives_up and run)]
    if 2 * len(faulty) > len(trials):
        worst, guessed = faulty[-1], layout.guessed.values()
        advice = f"; try {extent_options(guessed)}" * bool(guessed and not worst.source.is_late)
        raise source.refusal(f"{_where(worst)}it {worst.source.fault}{advice}")
    if not any(result.source.finite for result in run):
        raise UndecidedError(
            f"the native run shows nothing: on no data tried does {source.name}"
            " leave a new and finite value in an array, a global or its result"
        )


def _notes(target: Function, left_out: Sequence[Result], run: Sequence[Result]) -> Iterator[str]:
    if left_out:
        example = f"{_where(left_out[0])}it {left_out[0].source.fault}"
        yield f"left out {len(left_out)} of the sizes for the source's sake: {example}"
    if not_finite := sum(result.source.not_finite for result in run):
        share = f"{not_finite:,} of {not_finite + sum(r.source.finite for r in run):,} values"
        yield f"{share} were not finite on the best data tried, and prove nothing"
    if target.has_threads:
        yield f"the target ran with {THREADS[0]} to {THREADS[-1]} threads"


def _where(result: Result) -> str:
    return f"at {spelled(result.trial.sizes)}, " if result.trial.sizes else ""
