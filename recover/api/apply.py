"""Replaying a script on a source, and writing the result."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from recover.analysis.dependences import Dependences
from recover.api import notations
from recover.api.changes import load_change
from recover.api.inputs import DEFAULTS, Input, ScriptInput
from recover.api.legality import schedule_legality
from recover.api.notebook import as_its_text
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import Assumption, Doubt
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.legality import Legality
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError, Text, UndecidedError


@dataclass(frozen=True)
class Applied:
    """The new `schedule`, and its `text` in a notation.

    `notes` says if it is illegal, what it assumes without a test, and what the text leaves out.
    `encoding` is the source's, if the text is that file with new loops: in it, all the rest keeps
    its bytes.
    """

    schedule: Schedule
    text: str
    notes: tuple[str, ...] = ()
    assumptions: tuple[Assumption, ...] = ()
    notation: str = "text"
    encoding: str = "utf-8"

    _repr_pretty_ = as_its_text


def apply(
    source: Input,
    script: ScriptInput | None = None,
    *,
    to: str | None = None,
    openmp: bool = False,
    fast: bool = False,
    force: bool = False,
    assume_no_overlap: bool = False,
    options: ReadOptions = DEFAULTS,
) -> Applied:
    """The source after the script, in the notation `to`, by default the plain one.

    Without `script`, the source is MLIR or PyDSL with a transform sequence, and `to` is by
    default MLIR. `openmp` marks the outermost parallel loops in C. `fast` writes a file of C as
    `optimize` does. C tests that its arrays lie apart, unless told to `assume_no_overlap`.

    For C and MLIR, `CheckFailedError` says that the result would be wrong, and `UndecidedError`
    that it might be. With `force` it is written all the same.
    """
    if openmp and to != "c":
        raise InputError("OpenMP pragmas can only be written in C; add --to c")
    if script is not None:
        pair = load_change(source, None, script, options)
    elif isinstance(source, str | os.PathLike | Text):
        from recover.api.module import load_module

        pair = load_module(source, options)
        to = to or ("mlir" if pair.kernel.has_bodies else None)
    else:
        raise InputError("a script is missing")
    kernel, schedule, to = pair.kernel, pair.target, to or "text"
    origin = kernel.origin if kernel.origin and kernel.origin.notation == to else None
    if fast and not (origin and to == "c"):
        raise InputError("--fast needs a source in C, and --to c")
    if kernel.has_given_dependences and to in ("openscop", "jscop"):
        raise InputError(f"{to} has no place for dependences, and would claim that there are none")
    if openmp:
        schedule = Dependences(kernel.for_any_size()).parallelized(schedule)
    legality = _legality(kernel, schedule)
    if to in ("c", "mlir"):
        from recover.api.written import write_program

        text, assumptions, own = write_program(
            kernel,
            schedule,
            legality,
            to,
            fast=fast,
            force=force,
            tests_overlap=not assume_no_overlap,
        )
        legality = legality._replace(assumptions=assumptions)
    else:
        text, own = notations.write(kernel, schedule, to), ()
    notes = (*pair.notes, *_left_out(kernel, schedule, to), *_caveats(legality, to), *own)
    given = origin.as_given if origin and kernel.variables else None
    encoding = given.encoding if given else "utf-8"
    return Applied(schedule, text, notes, legality.assumptions, to, encoding)


def _legality(kernel: Kernel, schedule: Schedule) -> Legality:
    try:
        if kernel.has_accesses:
            return schedule_legality(kernel, schedule)
    except UndecidedError as error:
        return Legality(doubt=Doubt(error.cause))
    return Legality()


def _left_out(kernel: Kernel, schedule: Schedule, to: str) -> Iterator[str]:
    if schedule.marks and to not in notations.WITH_MARKS:
        yield f"dropped the marks on loops, for which {to} has no place"
    if kernel.origin and to == "c":
        yield from kernel.origin.splice.dropped


def _caveats(legality: Legality, to: str) -> Iterator[str]:
    if legality.doubt:
        yield f"the result may be illegal: {legality.doubt}"
    elif legality.violations:
        yield f"the result is illegal: {legality.witness}"
    elif to in ("c", "mlir"):  # These have the copies that they need.
        if rest := [str(a) for a in legality.assumptions if a.kind != "private"]:
            yield f"the new loops assume that {'; that '.join(rest)}"
    elif own := [str(a) for a in legality.assumptions if a.kind in ("private", "reassociation")]:
        yield f"the result is legal assuming that {'; that '.join(own)}"
