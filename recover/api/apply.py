"""Replaying a script on a source, and writing the result."""

import os
from dataclasses import dataclass

from recover.analysis.dependences import Dependences
from recover.api.inputs import DEFAULTS, Input, load_kernel, load_script
from recover.formats import notations
from recover.formats.scop import ReadOptions
from recover.model.errors import InputError, Text, UndecidedError
from recover.model.kernel import Kernel
from recover.model.schedule import Schedule
from recover.model.script import Script


@dataclass(frozen=True)
class Applied:
    """The new `schedule`, and its `text` in a notation. `notes` says if it is illegal."""

    schedule: Schedule
    text: str
    notes: tuple[str, ...] = ()


def apply(
    source: Input,
    script: Script | str | os.PathLike[str] | Text | None = None,
    *,
    to: str | None = None,
    openmp: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Applied:
    """The source after the script, in the notation `to`, by default the plain one.

    Without `script`, the source is an MLIR module with a transform sequence, and `to` is by
    default MLIR. `openmp` marks the outermost parallel loops in C.
    """
    if openmp and to != "c":
        raise InputError("OpenMP pragmas can only be written in C; add --to c")
    if script is not None:
        kernel = load_kernel(source, options)
        schedule = load_script(script).apply(kernel.schedule)
        text = (
            _with_openmp(kernel, schedule)
            if openmp
            else notations.write(kernel, schedule, to or "text")
        )
        return Applied(schedule, text, _doubts(kernel, schedule))
    if not isinstance(source, str | os.PathLike | Text):
        raise InputError("a script is missing")
    from recover.api.module import apply_module

    module = apply_module(source, options)
    text = _with_openmp(module.kernel, module.schedule) if openmp else module.write(to)
    return Applied(module.schedule, text, module.notes)


def _with_openmp(kernel: Kernel, schedule: Schedule) -> str:
    from recover.formats import c

    return c.write(kernel, schedule, openmp=True)


def _doubts(kernel: Kernel, schedule: Schedule) -> tuple[str, ...]:
    if not kernel.has_accesses:
        return ()
    try:
        violation = next(Dependences(kernel).violations(schedule), None)
    except UndecidedError as error:
        return (f"the result may be illegal: {error}",)
    return (f"the result is illegal: {violation}",) if violation else ()
