"""From whatever the caller holds to kernels and to matched pairs of schedules."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import islpy as isl

from recover.api import notations
from recover.equivalence.kernels import kernel_of
from recover.equivalence.pair import Pair, match
from recover.equivalence.scops import paired, picked
from recover.poly.flat import FlatSchedule
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.reading import ISL_OBJECT, Scop, Stage
from recover.poly.size import TOO_MANY_STATEMENTS
from recover.support import limits
from recover.support.cleaning import cleaned
from recover.support.errors import InputError, LimitError, Location, Text, need_type
from recover.system.files import TOO_LONG, read_text
from recover.transform.script import Script

Input = (
    str | os.PathLike[str] | Text | Schedule | Kernel | isl.UnionMap | isl.Map | isl.Schedule
)  # fmt: skip
"""A path, the text of a schedule, an islpy object, or one of recover's own values."""

ScriptInput = Script | str | os.PathLike[str] | Text

DEFAULTS = ReadOptions()
_Read = TypeVar("_Read", Scop, Kernel)
_ISL_OBJECTS = (
    isl.UnionMap, isl.Map, isl.BasicMap, isl.Schedule, isl.UnionPwMultiAff, isl.PwMultiAff,
    isl.MultiAff, isl.MultiPwAff, isl.UnionPwAff, isl.PwAff, isl.Aff,
)  # fmt: skip


class ProgramFile(NamedTuple):
    text: Text
    options: ReadOptions


def load_text(given: str | os.PathLike[str] | Text) -> Text:
    """A string is the text itself if it has brackets or line breaks and names no file."""
    if isinstance(given, Text):
        return given
    looks_like_text = isinstance(given, str) and (not given or any(c in given for c in "[{(\n"))
    if looks_like_text and not os.path.isfile(given):  # noqa: PTH113  Path raises on long text.
        if len(content := str(given)) > limits.FILE_BYTES:
            raise LimitError(TOO_LONG, Location("<text>"))
        return Text("<text>", content)
    return read_text(given)


def load_script(given: ScriptInput) -> Script:
    """A plain script: any knobs have the values that it selects."""
    return load_tunable(given).selected()


def load_tunable(given: ScriptInput) -> Script:
    """A script with whatever knobs it has. Those of a transform module come with their steps."""
    if isinstance(given, Script):
        return given
    if not isinstance(given, str | os.PathLike | Text):
        raise InputError(f"cannot read a script from a {type(given).__name__}")
    if re.search(r"(?m)^[^#/\n]*transform\.tune\.knob", (text := load_text(given)).content):
        from recover.dialects.knobs.reader import read

        return read(text)
    return Script.read(text)


def kind_of(path: str, is_script: bool) -> str:
    """The notation of a file; or for a script `module`, `knobs` or `script`."""
    text = cleaned(read_text(path))
    if not is_script:
        return notations.detect(text).name
    if "transform." in text.content:
        return "module"
    return "knobs" if Script.read(text).knobs else "script"


def headers_of(text: Text, options: ReadOptions) -> set[Path]:
    """The files that an input reaches if it is C."""
    if not (re.search(r"#[ \t]*+include", text.content) or notations.defines_function(text)):
        return set()
    from recover.frontends.c.settings import headers

    return headers(text, options)


def read(source: Input, options: ReadOptions = DEFAULTS) -> Schedule:
    """The normal form of a schedule in any notation. Of GCC's dump, it is the original one.

    For recover's functions, the result still has the accesses and bodies of its file.

    >>> print(read("S0: [j i]"))
    S0(j, i): [0 j 0 i 0]
    """
    kernel = load_kernel(source, options)
    return replace(kernel.schedule, _kernel=kernel)


def whole(given: Input) -> Input:
    """What `read` gave stands for its whole kernel, unless it has been changed since."""
    kernel = given._kernel if isinstance(given, Schedule) else None
    return kernel if isinstance(kernel, Kernel) and kernel.schedule == given else given


def isl_text(given: object) -> Text | None:
    """What islpy prints for a schedule in any of its forms."""
    if isinstance(given, isl.ScheduleNode):
        given = given.get_schedule()
    if isinstance(given, isl.MultiUnionPwAff):
        given = isl.UnionMap.from_multi_union_pw_aff(given)
    return Text(ISL_OBJECT, str(given)) if isinstance(given, _ISL_OBJECTS) else None


def program_text(given: object) -> Text | None:
    """The text of an input that has statement bodies."""
    if not isinstance(given, str | os.PathLike | Text):
        return None
    text = load_text(given)
    try:
        return text if notations.prepared(text, DEFAULTS)[0].is_code else None
    except InputError:
        return None


def program_file(given: Input | None, options: ReadOptions) -> ProgramFile | None:
    """A program, or the file that a kernel was read from, unless it has been changed since."""
    need_type(options, ReadOptions, "options")
    if not isinstance(kernel := None if given is None else whole(given), Kernel):
        return ProgramFile(text, options) if (text := program_text(given)) else None
    if not ((origin := kernel.origin) and origin.options and origin.as_given):
        return None
    read = load_kernels(origin.as_given, origin.options)
    if all((own.schedule, own.context) != (kernel.schedule, kernel.context) for own in read):
        return None
    return ProgramFile(origin.as_given, origin.options)


def load_scops(given: Input, options: ReadOptions = DEFAULTS) -> tuple[Scop, ...]:
    """Every SCoP of an input, each with a name."""
    need_type(options, ReadOptions, "options")
    if isinstance(given := whole(given), Schedule):
        given = Kernel("", given)
    if isinstance(given, Kernel):
        given = as_allowed(given, options)
        stages = (Stage("", FlatSchedule.of(given.schedule)),)
        details = given.computations, given.arrays, given.context, given.origin
        scop = Scop(given.name, stages, False, *details, given.notes, "", given.assumptions)
        return (replace(scop, variables=given.variables),)
    given = isl_text(given) or given
    if not isinstance(given, str | os.PathLike | Text):
        raise InputError(f"cannot read a schedule from a {type(given).__name__}")
    text = load_text(given)
    scops = notations.read(text, options)
    for scop in scops:
        if len(scop.stages[-1].flat.statements) > limits.STATEMENTS:
            raise LimitError(TOO_MANY_STATEMENTS, Location(text.name))
    allowed = (replace(scop, may_reassociate=options.reassociate) for scop in scops)
    return named([as_allowed(scop, options) for scop in allowed], text)


def as_allowed(read: _Read, options: ReadOptions) -> _Read:
    """With leave to reassociate, if the options give it."""
    if not options.reassociate:
        return read
    from recover.check.memory.reductions import reassociated

    return replace(read, computations=reassociated(read.computations))


def named(scops: Sequence[Scop], text: Text) -> tuple[Scop, ...]:
    """A SCoP without a name takes its file's, and namesakes are numbered."""
    stem = "" if text.name.startswith("<") else Path(text.name).name.partition(".")[0]
    names = [scop.name or stem for scop in scops]
    uses, seen = Counter(names), Counter[str]()
    for k, name in enumerate(names):
        seen[name] += 1
        names[k] = f"{name} #{seen[name]}".strip() if uses[name] > 1 else name
    return tuple(replace(scop, name=name) for scop, name in zip(scops, names, strict=True))


def load_kernels(source: Input, options: ReadOptions = DEFAULTS) -> list[Kernel]:
    """The kernels of a source, or the one that `options.scop` picks."""
    need_type(options, ReadOptions, "options")
    if isinstance(source := whole(source), Schedule | Kernel):
        kernel = as_allowed(source, options) if isinstance(source, Kernel) else Kernel("", source)
        return _assuming([kernel], options)
    scops = load_scops(source, options)
    return _assuming([kernel_of(scops[index]) for index in picked(scops, options)], options)


def _assuming(sources: Sequence[_Read], options: ReadOptions) -> list[_Read]:
    if not options.assume:
        return list(sources)
    from recover.equivalence.functions.preconditions import narrowed

    return narrowed(sources, options.assume)


def load_kernel(source: Input, options: ReadOptions = DEFAULTS) -> Kernel:
    kernels = load_kernels(source, options)
    need_one([kernel.name for kernel in kernels])
    return kernels[0]


def load_pairs(source: Input, target: Input | None, options: ReadOptions = DEFAULTS) -> list[Pair]:
    """A pair for each SCoP. Without a target, the source is a dump that holds both."""
    chosen = _scop_pairs(source, target, options)
    if target is None and not all(scop.holds_source for scop, _ in chosen):
        raise InputError("a target is missing: this file holds only one side", place_of(source))
    return [match(*scops, given_form(source), given_form(target)) for scops in chosen]


def load_stages(
    source: Input, target: Input | None, options: ReadOptions = DEFAULTS
) -> list[tuple[str, Pair]]:
    """A titled pair from the source to the target's first stage, and from each stage to the next.

    Without a target, the source is a log or a dump, and the first pair starts at its first stage.
    """
    titled = []
    for start, log in _scop_pairs(source, target, options):
        stages, title = log.stages, "source"
        if target is None:
            if not stages[1:]:
                raise InputError("a target is missing: this file has one stage", place_of(source))
            start, stages, title = replace(log, stages=stages[:1]), stages[1:], stages[0].title
        reached = None
        for stage in stages:
            pair = match(
                start, replace(log, stages=(stage,)), given_form(source), given_form(target)
            )
            pair = pair if reached is None else pair.starting_from(reached)
            titled.append((f"{title} → {stage.title or 'target'}", pair))
            reached, title = pair.target, stage.title
    return titled


def _scop_pairs(
    source: Input, target: Input | None, options: ReadOptions
) -> list[tuple[Scop, Scop]]:
    sources = load_scops(source, options)
    if target is not None:
        return paired(
            _assuming(sources, options), load_scops(target, options), options, place_of(target)
        )
    return [
        (own, own) for own in _assuming([sources[k] for k in picked(sources, options)], options)
    ]


def given_form(given: Input | None) -> Schedule | None:
    """The 2d+1 form that the caller passed, which is taken as it stands."""
    if isinstance(given, Kernel):
        return given.schedule
    return given if isinstance(given, Schedule) else None


def place_of(given: Input | None) -> Location | None:
    if isinstance(given, Text):
        return Location(given.name)
    is_file = isinstance(given, str | os.PathLike) and os.path.exists(given)  # noqa: PTH110
    return Location(str(given)) if is_file else None


def need_one(names: Sequence[str]) -> None:
    if len(names) > 1:
        raise InputError(f"there are {len(names)} SCoPs ({', '.join(names)}); pick one with --scop")
