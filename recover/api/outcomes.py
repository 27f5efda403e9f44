"""What comes of lining up a target that may be a program: a pair, a witness, or neither."""

from __future__ import annotations

import os
from typing import NamedTuple

from recover.api import notations
from recover.api.changes import Target, load_changes
from recover.api.diff import Diff
from recover.api.inputs import (
    Input,
    ScriptInput,
    given_form,
    load_scops,
    load_text,
    place_of,
    whole,
)
from recover.equivalence.pair import Pair, kernel_of, match
from recover.equivalence.premises import Premises
from recover.equivalence.scops import paired, picked
from recover.poly.scheduler import Scheduler
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.mismatch import MismatchError, UnorderedError
from recover.poly.scop.reading import ReadOptions, Scop
from recover.support.cleaning import cleaned, retyped
from recover.support.clock import time_limit
from recover.support.compiler import Compiler
from recover.support.errors import InputError, RecoverError, Text, UndecidedError


class Unpaired(NamedTuple):
    """A program that is no schedule of the `kernel`, which is None if it cannot be read itself.

    A `MismatchError` says that the program is wrong. Any other error says nothing against it.
    """

    kernel: Kernel | None
    error: RecoverError


def program_text(given: Target) -> Text | None:
    """The text of an input that has statement bodies."""
    if not isinstance(given, str | os.PathLike | Text):
        return None
    text = load_text(given)
    return text if notations.detect(retyped(cleaned(text))).is_code else None


def _is_program(given: Input) -> bool:
    if isinstance(kernel := whole(given), Kernel):
        return bool(kernel.origin and kernel.origin.interface)
    return program_text(given) is not None


def load_outcomes(
    source: Input, target: Target, script: ScriptInput | None, options: ReadOptions
) -> list[Pair | Unpaired]:
    """One for each SCoP, or one for all if the files cannot be taken apart alike."""
    if script is not None or target is None or isinstance(target, Scheduler | Compiler):
        return [*load_changes(source, target, script, options)]
    if not _is_program(target):
        return [*load_changes(source, target, None, options)]
    try:
        sources = load_scops(source, options)
    except (InputError, UndecidedError) as error:
        return [Unpaired(None, error)]
    try:
        targets = load_scops(target, options)
    except (InputError, UndecidedError) as error:
        return [_unread(sources, options, error)]
    try:
        pairs = paired(sources, targets, options, place_of(target))
    except InputError as error:
        if options.scop is not None:
            raise
        return [_unread(sources, options, error)]
    return [_matched(own, other, source) for own, other in pairs]


def _unread(sources: tuple[Scop, ...], options: ReadOptions, error: RecoverError) -> Unpaired:
    first, *others = picked(sources, options)
    return Unpaired(None, error) if others else _unpaired(sources[first], error)


def _matched(source: Scop, target: Scop, given: Input) -> Pair | Unpaired:
    try:
        return match(source, target, given_form(given))
    except (MismatchError, InputError, UndecidedError) as error:
        return _unpaired(source, error)


def _unpaired(source: Scop, error: RecoverError) -> Unpaired:
    with time_limit(None):  # The target may have used it up.
        return Unpaired(kernel_of(source), error)


def with_way_out(error: RecoverError, source: Input, target: Target) -> RecoverError:
    """The error, with a note that the two programs can still be tested, if they can."""
    if not isinstance(error, MismatchError | UnorderedError) and runnable(source, target):
        error.add_note("'verify --native' can test the target by compiling and running both files")
    return error


def need_verdict(result: Diff, premises: Premises) -> None:
    """A script between the loops of two programs says nothing yet of the programs."""
    from recover.api.legality import refuting

    with refuting(premises):
        if result.legality.settled().is_past_limit:
            raise UndecidedError("no verdict: isl cannot decide within its work limit")


def runnable(source: Input, target: Target) -> tuple[Text, Text] | None:
    """Both files, if they can be compiled and run as they are written."""
    if (theirs := program_text(target)) is None or (ours := program_text(source)) is None:
        return None
    from recover.api.native import can_run_files

    return (ours, theirs) if can_run_files(ours, theirs) else None
