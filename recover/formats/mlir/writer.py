"""A kernel under a schedule, as a module or within the file that it came from."""

import re
from collections.abc import Sequence

from recover.formats.mlir.emitter import Emitter
from recover.formats.mlir.loop_writer import NO_TAGS, Tags, affine_module, write_function
from recover.formats.mlir.payload import read_function
from recover.formats.mlir.reader import functions_in
from recover.formats.mlir.signature import Signature
from recover.formats.mlir.text import comments_in, region_of, sequences_in
from recover.loops.nodes import Node
from recover.model.kernel import Kernel
from recover.model.origin import Origin
from recover.model.schedule import Schedule
from recover.model.syntax.cleaning import LINE_END, AsGiven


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
