"""From whatever the caller holds to kernels and to matched pairs of schedules."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import islpy as isl

from recover.api.matching import Pair, kernel_of, match
from recover.formats import notations
from recover.formats.files import read_text
from recover.formats.scop import ReadOptions, Scop, Stage
from recover.model import limits
from recover.model.errors import InputError, LimitError, Location, Text
from recover.model.flat import FlatSchedule
from recover.model.kernel import Kernel
from recover.model.schedule import Schedule
from recover.model.script import Script

Input = (
    str | os.PathLike[str] | Text | Schedule | Kernel | isl.UnionMap | isl.Map | isl.Schedule
)  # fmt: skip
"""A path, the text of a schedule, an islpy object, or one of recover's own values."""

DEFAULTS = ReadOptions()


def load_text(given: str | os.PathLike[str] | Text) -> Text:
    """A string is the text itself if it has brackets or line breaks and names no file."""
    if isinstance(given, Text):
        return given
    looks_like_text = isinstance(given, str) and (not given or any(c in given for c in "[{(\n"))
    if looks_like_text and not os.path.isfile(given):  # noqa: PTH113  Path raises on long text.
        return Text("<text>", str(given))
    return read_text(given)


def load_script(given: Script | str | os.PathLike[str] | Text) -> Script:
    return given if isinstance(given, Script) else Script.read(load_text(given))


def load_scops(given: Input, options: ReadOptions = DEFAULTS) -> tuple[Scop, ...]:
    """Every SCoP of an input, each with a name."""
    if isinstance(given, Schedule):
        given = Kernel("", given)
    if isinstance(given, Kernel):
        stages = (Stage("", FlatSchedule.of(given.schedule)),)
        details = given.computations, given.arrays, given.context, given.origin
        return (Scop(given.name, stages, False, *details),)
    if isinstance(given, isl.UnionMap | isl.Map | isl.BasicMap | isl.Schedule):
        given = Text("<islpy object>", str(given))
    if not isinstance(given, str | os.PathLike | Text):
        raise InputError(f"cannot read a schedule from a {type(given).__name__}")
    text = load_text(given)
    if not text.content.strip():
        raise InputError("it is empty", Location(text.name))
    scops = notations.read(text, options)
    for scop in scops:
        if len(scop.stages[-1].flat.statements) > limits.STATEMENTS:
            cause = f"more statements than the limit, {limits.STATEMENTS}"
            raise LimitError(cause, Location(text.name))
    stem = "" if text.name.startswith("<") else Path(text.name).name.partition(".")[0]
    return tuple(
        replace(scop, name=scop.name or (f"{stem} #{number}".strip() if scops[1:] else stem))
        for number, scop in enumerate(scops, 1)
    )


def load_kernels(source: Input, options: ReadOptions = DEFAULTS) -> list[Kernel]:
    """The kernels of a source, or the one that `options.scop` picks."""
    if isinstance(source, Schedule | Kernel):
        return [source if isinstance(source, Kernel) else Kernel("", source)]
    scops = load_scops(source, options)
    return [kernel_of(scops[index]) for index in _picked(scops, options)]


def load_kernel(source: Input, options: ReadOptions = DEFAULTS) -> Kernel:
    kernels = load_kernels(source, options)
    _need_one([kernel.name for kernel in kernels])
    return kernels[0]


def load_pairs(source: Input, target: Input | None, options: ReadOptions = DEFAULTS) -> list[Pair]:
    """A pair for each SCoP. Without a target, the source is a dump that holds both."""
    sources = load_scops(source, options)
    targets = sources if target is None else load_scops(target, options)
    if target is None and not all(scop.holds_source for scop in sources):
        raise InputError("a target is missing: this file holds only one side", _place(source))
    picked = _picked(sources, options)
    if len(targets) == len(sources):
        chosen = [(sources[index], targets[index]) for index in picked]
    elif options.scop is not None and 1 in (len(sources), len(targets)):
        other = _picked(targets, options)[0] if targets[1:] else 0
        chosen = [(sources[picked[0]], targets[other])]
    else:
        cause = f"the source has {len(sources)} SCoPs and the target {len(targets)}; pick one"
        raise InputError(f"{cause} with --scop", _place(target))
    return [match(*scops, _given_form(source), _given_form(target)) for scops in chosen]


def load_pair(source: Input, target: Input | None, options: ReadOptions = DEFAULTS) -> Pair:
    pairs = load_pairs(source, target, options)
    _need_one([pair.kernel.name for pair in pairs])
    return pairs[0]


def _given_form(given: Input | None) -> Schedule | None:
    """The 2d+1 form that the caller passed, which is taken as it stands."""
    if isinstance(given, Kernel):
        return given.schedule
    return given if isinstance(given, Schedule) else None


def _place(given: Input | None) -> Location | None:
    return Location(load_text(given).name) if isinstance(given, str | os.PathLike | Text) else None


def _picked(scops: Sequence[Scop], options: ReadOptions) -> list[int]:
    if options.scop is None:
        return list(range(len(scops)))
    wanted = str(options.scop)
    found = [k for k, scop in enumerate(scops) if wanted in (scop.name, str(k + 1))]
    if not found:
        known = ", ".join(f"{number} ({scop.name})" for number, scop in enumerate(scops, 1))
        raise InputError(f"there is no SCoP {wanted}; the input has {known}")
    return found


def _need_one(names: Sequence[str]) -> None:
    if len(names) > 1:
        raise InputError(f"there are {len(names)} SCoPs ({', '.join(names)}); pick one with --scop")
