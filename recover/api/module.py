"""Running the transform sequence of an MLIR module."""

import os
from dataclasses import dataclass

from recover.analysis.dependences import Dependences
from recover.api.inputs import DEFAULTS, load_text
from recover.codegen.mlir_payload import NO_TAGS, Tags
from recover.formats import mlir, notations
from recover.formats.mlir.module import Transformation, kernels_in, transformation_in
from recover.formats.mlir.validator import Mark
from recover.formats.scop import ReadOptions
from recover.model.cleaning import cleaned
from recover.model.errors import CheckFailedError, InputError, Location, Text
from recover.model.kernel import Kernel
from recover.model.schedule import Path, Schedule
from recover.model.script import Script
from recover.model.steps import phrases


@dataclass(frozen=True)
class AppliedModule:
    """`script` leads from the payload's schedule to `schedule`, and includes any repair."""

    kernel: Kernel
    script: Script
    schedule: Schedule
    notes: tuple[str, ...] = ()
    marks: Tags = NO_TAGS

    def write(self, notation: str | None = None) -> str:
        """By default MLIR, or the plain notation if the module has no payload."""
        notation = notation or ("mlir" if self.kernel.has_bodies else "text")
        if notation == "mlir":
            return mlir.write(self.kernel, self.schedule, self.marks)
        return notations.write(self.kernel, self.schedule, notation)


def apply_module(
    module: str | os.PathLike[str] | Text, options: ReadOptions = DEFAULTS
) -> AppliedModule:
    """Carry out a sequence of recover's or PolyMorphous's ops on the module's payload.

    A result that breaks a dependence is repaired by shifts and skews; where none will do, this
    raises `CheckFailedError`.
    """
    found = _transformation(cleaned(load_text(module)), options)
    kernel = found.kernel
    if not kernel.has_accesses:
        note = "the module has no payload, so legality was not checked"
        return AppliedModule(kernel, found.script, found.script.apply(kernel.schedule), (note,))
    dependences = Dependences(kernel)
    if (legal := found.repaired(dependences)) is None:
        violation = next(dependences.violations(found.script.apply(kernel.schedule)))
        raise CheckFailedError(
            f"the sequence is illegal, and no shift or skew mends it: {violation}"
        )
    schedule = legal.script.apply(kernel.schedule)
    marks, notes = _placed(legal.marks, schedule, dependences)
    return AppliedModule(kernel, legal.script, schedule, (*legal.notes, *notes), marks)


def _transformation(text: Text, options: ReadOptions) -> Transformation:
    is_mlir = notations.detect(text).name == "mlir"
    if found := transformation_in(text, kernels_in(text, options)) if is_mlir else None:
        return found
    cause = "a script is missing: this is not an MLIR module with a transform sequence"
    raise InputError(cause, Location(text.name))


def _placed(
    marks: tuple[Mark, ...], schedule: Schedule, dependences: Dependences
) -> tuple[Tags, list[str]]:
    """Each mark on its loop. One that would be a race is left off unless it is forced."""
    loops: dict[Path, dict[str, int]] = {}
    for mark in marks:
        loops.setdefault(schedule[mark.statement].beta[: mark.level + 1], {})[mark.kind] = (
            mark.value
        )
    asked = [path for path, kinds in loops.items() if "parallel" in kinds]
    safe = dependences.parallel_loops(schedule) if asked else []
    notes = []
    for path in (path for path in asked if path not in safe):
        loop = phrases.loop_of(schedule.beneath(path), len(path) - 1)
        outcome = "is forced to be parallel" if loops[path]["parallel"] else "stays sequential"
        notes.append(f"{loop} carries a dependence, and {outcome}")
    attributes = {
        path: [
            f"unroll = {kinds[kind]}" if kind == "unroll" else kind
            for kind in sorted(kinds)
            if kind != "parallel"
        ]
        for path, kinds in loops.items()
    }
    parallel = frozenset(path for path in asked if path in safe or loops[path]["parallel"])
    return Tags(attributes, parallel=parallel), notes
