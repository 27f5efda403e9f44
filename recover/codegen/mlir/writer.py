"""A kernel under a schedule, as a module or within the file that it came from."""

from collections.abc import Sequence
from textwrap import dedent

from recover.codegen.loops.nodes import Node
from recover.codegen.mlir.copies import expanded_for
from recover.codegen.mlir.emitter import Emitter
from recover.codegen.mlir.loop_writer import NO_TAGS, Tags, affine_module, write_function
from recover.codegen.mlir.signature import with_copies
from recover.codegen.mlir.splicing import Splicer
from recover.frontends.mlir.foreign import is_math_call
from recover.frontends.mlir.ops import GLOBAL, symbols_reached
from recover.frontends.mlir.parser import without_locations
from recover.frontends.mlir.payload import Payload
from recover.frontends.mlir.reader import functions_in
from recover.frontends.mlir.signature import Signature
from recover.frontends.mlir.stretches import Search
from recover.frontends.mlir.vocabulary import symbol
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.system.llvm import mlir_opt


def write(kernel: Kernel, schedule: Schedule) -> str:
    """A kernel from MLIR keeps its signature, and the rest of its file but for sequences."""
    kernel = expanded_for(kernel, schedule, keeps_order=False)
    if (payload := _own_payload(kernel)) is None or kernel.origin is None:
        return affine_module(kernel, schedule)
    signature = with_copies(payload.signature, kernel)
    written = Splicer(kernel.origin, payload.region, signature).file(kernel, schedule)
    if payload.region.ops:  # The ends of ops were found in the text, which `mlir-opt` knows better.
        mlir_opt(written, "--allow-unregistered-dialect")
    return written


def write_payload(
    out: Emitter,
    kernel: Kernel,
    schedule: Schedule,
    tags: Tags = NO_TAGS,
    nodes: Sequence[Node] | None = None,
) -> None:
    """The function for a module of its own, after the globals and functions that it uses."""
    write_function(out, kernel, schedule, tags, write_symbols(out, kernel), nodes)


def write_symbols(out: Emitter, kernel: Kernel) -> Signature | None:
    """Declare what a kernel from MLIR names in its file, and give its signature."""
    if (payload := _own_payload(kernel)) is None:
        return None
    ops = [op for op in payload.region.function.walk() if op.name != "func.func"]
    called = symbols_reached(op for op in ops if op.name != GLOBAL and not is_math_call(op))
    if payload.region.host.function in called:
        raise payload.region.function.error("these loops call their own function; use 'apply'")
    for definition in called:
        for line in dedent("\n".join(definition.lines)).split("\n"):
            out.line(without_locations(line))
    getters = (op for op in ops if op.name == GLOBAL and not set(op.symbols) & set(called))
    for name, type_ in {op.properties["name"]: op.results[0].type for op in getters}.items():
        out.line(f"memref.global {symbol(name)} : {type_}")
    return with_copies(payload.signature, kernel)


def own_signature(kernel: Kernel) -> Signature | None:
    """The arguments and locals of the function that a kernel was read from, if it was."""
    payload = _own_payload(kernel)
    return with_copies(payload.signature, kernel) if payload else None


def _own_payload(kernel: Kernel) -> Payload | None:
    if (origin := kernel.origin) is None or origin.notation != "mlir":
        return None
    function = [f for f in functions_in(origin.text) if f.span.start <= origin.start][-1]
    return next(p for p in Search(function).payloads if p.region.start == origin.start)
