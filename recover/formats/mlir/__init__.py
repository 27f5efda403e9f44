"""Affine MLIR, as Polygeist and `mlir-opt` print it, with or without a transform sequence."""

import re
from collections.abc import Sequence
from dataclasses import replace

from recover.analysis.dependences import Dependences
from recover.codegen.loops import Node
from recover.codegen.mlir_function import Signature
from recover.codegen.mlir_payload import NO_TAGS, Tags, affine_module, write_function
from recover.codegen.mlir_syntax import Emitter
from recover.formats.mlir.module import functions_in, kernels_in, transformation_in
from recover.formats.mlir.payload import read_function
from recover.formats.mlir.text import comments_in, region_of, sequences_in
from recover.model.cleaning import LINE_END, AsGiven
from recover.model.errors import InputError, Location, Text
from recover.model.flat import FlatSchedule
from recover.model.kernel import Kernel
from recover.model.origin import Origin
from recover.model.schedule import Schedule
from recover.model.scop import ReadOptions, Scop, Stage


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    """A SCoP for each kernel; with a sequence, one that holds both its start and its result."""
    functions = kernels_in(text, options)
    if (found := transformation_in(text, functions)) is None:
        if not functions:
            raise InputError("there is no function with a body in it", Location(text.name))
        return tuple(read_function(function).scop for function in functions)
    if found.validator:  # Correction is part of what PolyMorphous's ops mean.
        dependences = Dependences(found.kernel)
        found = (found.repaired(dependences) or found).marked(dependences)
    result = FlatSchedule.of(found.script.apply(found.kernel.schedule))
    stages = (Stage("payload", found.scop.stages[0].flat), Stage("transformed", result))
    return (replace(found.scop, stages=stages, holds_source=True, notes=found.notes),)


def write(kernel: Kernel, schedule: Schedule) -> str:
    """A kernel from MLIR keeps its signature, and the rest of its file but for sequences."""
    if (signature := own_signature(kernel)) is None or kernel.origin is None:
        return affine_module(kernel, schedule)
    out = Emitter()
    write_function(out, kernel, schedule, signature=signature)
    return _spliced(kernel.origin, out.text())


def write_payload(
    out: Emitter,
    kernel: Kernel,
    schedule: Schedule,
    tags: Tags = NO_TAGS,
    nodes: Sequence[Node] | None = None,
) -> None:
    """The function for a module of its own, after the globals that it uses."""
    signature = own_signature(kernel)
    for slot in signature.slots if signature else ():
        if (name := slot.operation.removeprefix("memref.get_global ")) != slot.operation:
            out.line(f"memref.global {name}")
    write_function(out, kernel, schedule, tags, signature, nodes)


def own_signature(kernel: Kernel) -> Signature | None:
    """The arguments and locals of the function that a kernel was read from, if it was."""
    if kernel.origin is None or kernel.origin.notation != "mlir":
        return None
    origin = kernel.origin
    function = next(f for f in functions_in(origin.text) if f.span.start == origin.start)
    return read_function(function).signature


def _spliced(origin: Origin, function: str) -> str:
    """The comments within the old function come to stand above the new one."""
    text, given = origin.text, AsGiven(origin.text, origin.as_given)
    start, end = origin.start, region_of(text, origin.start)[2]
    indent = re.sub(r"\S", " ", text.content[text.content.rfind("\n", 0, start) + 1 : start])
    comments = [given[slice(*span)] for span in comments_in(text, start, end)]
    new = f"\n{indent}".join([*comments, *function.rstrip().split("\n")])
    whole, done = "", 0
    for first, last in sorted([(start, end), *sequences_in(text)]):
        if first >= done:
            whole, done = whole + given[done:first] + (new if first == start else " "), last
    whole = LINE_END.sub("\n", whole + given[done:]).removeprefix("\ufeff")
    return re.sub(r"\n(?:[ \t]*\n)*[ \t]+\n", "\n", whole).strip() + "\n"
