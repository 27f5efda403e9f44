"""The SCoPs of a file's functions. A transform sequence is passed over."""

from collections.abc import Sequence

from recover.frontends.mlir.fingerprint import surround
from recover.frontends.mlir.ops import AFFINE_LOOPS, Op
from recover.frontends.mlir.parser import functions_in
from recover.frontends.mlir.payload import Payload
from recover.frontends.mlir.stretches import Search
from recover.poly.scop.reading import ReadOptions, Scop
from recover.support.errors import InputError, Location, Text
from recover.support.phrases import listing


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    if not (functions := functions_in(text)):
        raise InputError("there is no function with a body in it", Location(text.name))
    chosen = kernels_among(functions, options)
    passed_over = [
        f for f in functions if _is_kernel(f) and f not in chosen and not options.function
    ]
    return tuple(payload.scop for payload in payloads_of(chosen, passed_over))


def kernels_among(functions: Sequence[Op], options: ReadOptions) -> Sequence[Op]:
    """The function that is asked for, or else those that look most like kernels.

    First come those with affine loops that call no other, then those that call no other kernel.
    """
    names = [function.properties["sym_name"] for function in functions]
    if options.function and functions:
        if options.function not in names:
            cause = f"there is no function {options.function}; it has {listing(names)}"
            raise InputError(cause, Location(functions[0].span.text.name))
        return [functions[names.index(options.function)]]
    affine = [f for f in functions if any(op.name in AFFINE_LOOPS for op in f.walk())]
    leaves = [f for f in affine if not any(op.callee for op in f.walk())]
    kernels = [f for f in functions if _is_kernel(f)]
    inner = [f for f in kernels if not any(op.callee in kernels for op in f.walk())]
    return leaves or inner or [f for f in functions if f.has_loops] or functions


def _is_kernel(function: Op) -> bool:
    """Whether it has loops, and does more than work out a number."""
    acts = (
        op.name == "func.call" or any(v.is_memref for v in op.operands) for op in function.walk()
    )
    return function.has_loops and any(acts)


def payloads_of(functions: Sequence[Op], passed_over: Sequence[Op] = ()) -> list[Payload]:
    """Each SCoP of the functions, with notes on the loops that are in none."""
    searches = {function: Search(function) for function in functions}
    unread = [function for function, search in searches.items() if not search.payloads]
    left_out = [pair for search in searches.values() for pair in search.left_out]
    if len(unread) == len(functions):
        raise left_out[0][1]
    notes = [_left_out(op, error) for op, error in left_out]
    for function in passed_over:
        name = function.properties["sym_name"]
        notes.append(f"left out the loops of {name}, at line {_line(function)}; see --function")
    for search in searches.values():
        regions = [payload.region for payload in search.payloads]
        for region in regions:
            surround(region, regions, unread)
            region.notes = tuple(notes)
    return [payload for search in searches.values() for payload in search.payloads]


def _line(op: Op) -> int:
    return op.span.locate().line


def _left_out(op: Op, error: InputError) -> str:
    line = error.location.line if error.location else _line(op)
    place = f"in line {line}, " * (line != _line(op))
    return f"left out the {op.name} at line {_line(op)}: {place}{error.cause}"
