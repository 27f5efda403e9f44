"""The one way to say what becomes of a source: a target, a script, or a scheduler."""

from recover.api import notations
from recover.api.inputs import (
    DEFAULTS,
    Input,
    ProgramFile,
    ScriptInput,
    load_kernel,
    load_kernels,
    load_pairs,
    load_scops,
    load_script,
    need_one,
    program_file,
)
from recover.api.outcomes import Judged, Unpaired
from recover.equivalence.pair import Pair as Pair
from recover.poly.scheduler import Scheduler
from recover.poly.scop.mismatch import MismatchError, UnmatchedError, UnorderedError
from recover.poly.scop.options import ReadOptions
from recover.support.compiler import Compiler
from recover.support.errors import InputError, UndecidedError

Target = Input | Scheduler | Compiler | None
"""Without one, the source is a file that holds both sides, or a program with parallel loops."""


def load_judged(
    source: Input, target: Target, script: ScriptInput | None, options: ReadOptions
) -> list[Judged]:
    """One for each function of two programs, or else for each SCoP. A script is for one."""
    need_one_way(target, script)
    if script is not None:
        pairs = [Pair.of(load_kernel(source, options), load_script(script))]
    elif isinstance(target, Scheduler):
        from recover.analysis.scheduler import scheduled

        kernels = load_kernels(source, options)
        pairs = [Pair(kernel, *scheduled(kernel, target), kernel.notes) for kernel in kernels]
    elif isinstance(target, Compiler):
        from recover.api.compiled import load_compiled

        pairs = load_compiled(source, target, options)
    else:
        return _with_target(source, target, options)
    return [Judged(None, None, (pair,)) for pair in pairs]


def _with_target(source: Input, target: Input | None, options: ReadOptions) -> list[Judged]:
    ours, theirs = program_file(source, options), program_file(target, options)
    try:
        if ours and (theirs or (target is None and not _has_sequence(ours))):
            from recover.api.programs import judge

            found = judge(ours, theirs, options)
            # A sequence is then checked as a script is, on the functions as they are written.
            is_proved = all(each.is_proved for each in found)
            if not (theirs and is_proved and _has_sequence(theirs)):
                return found
        return [Judged(None, None, (pair,)) for pair in load_pairs(source, target, options)]
    except (InputError, UndecidedError, MismatchError) as error:
        if not theirs or (
            options.scop is not None and not isinstance(error, UnmatchedError | MismatchError)
        ):
            raise
        kernels = load_kernels(source, options) if isinstance(error, MismatchError) else [None]
        return [Judged(None, None, (Unpaired(kernels[0], error),))]


def _has_sequence(file: ProgramFile) -> bool:
    is_possible = notations.prepared(*file)[0].name != "c" and "transform" in file.text.content
    return is_possible and any(scop.holds_source for scop in load_scops(*file))


def load_outcomes(
    source: Input, target: Target, script: ScriptInput | None, options: ReadOptions
) -> list[Pair | Unpaired]:
    """One for each SCoP, and one for each function that has no SCoP to stand for it."""
    parts = [part for each in load_judged(source, target, script, options) for part in each.parts]
    return [part for part in parts if not _has_nothing_to_show(part)] or parts


def _has_nothing_to_show(part: Pair | Unpaired) -> bool:
    """Whether it is a function that is proved, and has no SCoP."""
    return isinstance(part, Unpaired) and not part.kernel and isinstance(part.error, UnorderedError)


def load_changes(
    source: Input, target: Target, script: ScriptInput | None, options: ReadOptions
) -> list[Pair]:
    """A pair for each SCoP, or else the error that says the most against the target."""
    outcomes = load_outcomes(source, target, script, options)
    if errors := [outcome.error for outcome in outcomes if isinstance(outcome, Unpaired)]:
        raise min(errors, key=lambda e: (isinstance(e, InputError), isinstance(e, UnorderedError)))
    return [outcome for outcome in outcomes if isinstance(outcome, Pair)]


def load_change(
    source: Input,
    target: Target,
    script: ScriptInput | None = None,
    options: ReadOptions = DEFAULTS,
) -> Pair:
    pairs = load_changes(source, target, script, options)
    need_one([pair.kernel.name for pair in pairs])
    return pairs[0]


def need_one_way(target: Target, script: ScriptInput | None) -> None:
    if script is not None and target is not None:
        raise InputError("give a target or a script, not both")
