"""The native check of two files: build both, call them at each size, and say what that showed."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from recover.analysis.sizes import Sizes, spelled
from recover.model.errors import UndecidedError
from recover.model.kernel import Kernel
from recover.model.scop import ReadOptions
from recover.native.comparison import NativeCheck
from recover.native.files import library
from recover.native.files.adapter import adapter
from recover.native.files.caller import Caller
from recover.native.files.contest import THREADS, Contest, Result
from recover.native.files.function import Function, Variable, bound
from recover.native.files.layout import Layout
from recover.native.files.sizes import plan
from recover.system import tools


def compare_functions(
    source: Function,
    target: Function,
    options: ReadOptions,
    kernel: Kernel | None,
    also_at: Sequence[Sizes],
    extents: Mapping[str, str],
) -> NativeCheck:
    pairs = bound(source, target)
    if all(variable.passing == "value" for variable in source.arguments) and not (
        source.globals or source.result
    ):
        raise source.refusal("it has no array, global or returned value to compare")
    layout = Layout(source, kernel, extents)
    planned = plan(layout, (*target.constants, *source.constants), also_at)
    if not planned.trials:
        raise source.refusal(
            "no sizes that are small enough to run keep it within its arrays;"
            " see --extent, and -D for sizes that are macros"
        )
    ignored = _ignored(source, pairs, kernel)
    with tools.scratch_folder() as folder:
        callers = _callers(source, target, pairs, options, folder.absolute())
        contest = Contest(*callers, layout, ignored, options.reassociate)
        results = []
        for turn, trial in enumerate(planned.trials):
            results.append(result := contest.at(trial, turn))
            if result.difference:
                results[-1] = contest.smallest(result, turn)
            if result.difference or result.source.is_late:
                break
    run = [result for result in results if not result.source.fault]
    difference = results[-1].difference
    if not difference:
        _check_worth(source, layout, results)
    return NativeCheck(
        "files",
        tuple(result.trial.sizes for result in run),
        sum(result.source.finite for result in run),
        difference,
        notes=() if difference else (*planned.notes, *_notes(target, results)),
        tolerance=max(contest.tolerance(result.source) for result in run),
    )


def _callers(
    source: Function,
    target: Function,
    pairs: Mapping[Variable, Variable],
    options: ReadOptions,
    folder: Path,
) -> tuple[Caller, Caller]:
    slots = source.variables
    program = library.build_caller(max(len(variable.extents) for variable in slots), folder)

    def caller(function: Function, own: Mapping[Variable, Variable], name: str) -> Caller:
        built = library.build(function, adapter(function, slots, own), options, folder / name)
        return Caller(program, built, function, slots)

    return caller(source, {v: v for v in slots}, "source.so"), caller(target, pairs, "target.so")


def _ignored(
    source: Function, pairs: Mapping[Variable, Variable], kernel: Kernel | None
) -> frozenset[str]:
    """Globals that nothing reads afterwards, or that the target has no need for."""
    shared, dead = {own.name for own in pairs.values()}, kernel.dead if kernel else ()
    return frozenset(v.name for v in source.globals if v.name in dead or v.name not in shared)


def _check_worth(source: Function, layout: Layout, results: Sequence[Result]) -> None:
    """Agreement is no pass if the source could hardly be run, or left nothing to compare."""
    faulty = [result for result in results if result.source.fault]
    if 2 * len(faulty) > len(results):
        worst = faulty[-1]
        advice = "see --extent" if not worst.source.is_late else "make its sizes smaller with -D"
        raise source.refusal(f"{_where(worst)}it {worst.source.fault}; {advice}")
    if not any(result.source.finite for result in results):
        raise UndecidedError(
            f"the native run shows nothing: on no data tried does {source.name}"
            " leave a new and finite value in an array, a global or its result"
        )


def _notes(target: Function, results: Sequence[Result]) -> Iterator[str]:
    if faulty := [result for result in results if result.source.fault]:
        example = f"{_where(faulty[0])}it {faulty[0].source.fault}"
        yield f"left out {len(faulty)} of the sizes for the source's sake: {example}"
    if not_finite := sum(result.source.not_finite for result in results):
        share = f"{not_finite:,} of {not_finite + sum(r.source.finite for r in results):,} values"
        yield f"{share} were not finite on the best data tried, and prove nothing"
    if target.has_threads:
        yield f"the target ran with {THREADS[0]} to {THREADS[-1]} threads"


def _where(result: Result) -> str:
    return f"at {spelled(result.trial.sizes)}, " if result.trial.sizes else ""
