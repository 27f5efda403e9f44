"""The functions of a file. A transform sequence is passed over."""

import re

from recover.formats.mlir.ops import Op, parse
from recover.formats.mlir.payload import read_function
from recover.formats.mlir.text import blanked, check_nesting, locations_in, sequences_in
from recover.model.errors import InputError, Location, Text
from recover.model.scop import ReadOptions, Scop
from recover.model.steps.phrases import listing

_LOOPS = ("affine.for", "affine.parallel")


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    if not (functions := kernels_in(text, options)):
        raise InputError("there is no function with a body in it", Location(text.name))
    return tuple(read_function(function).scop for function in functions)


def functions_in(text: Text) -> list[Op]:
    """The functions that have a body."""
    check_nesting(text)
    content = blanked(text.content, [*sequences_in(text), *locations_in(text)])
    if not re.search(r"^(?:(?!//).)*(?:func\.func|affine\.for)", content, re.MULTILINE):
        return []
    ops = parse(text, content).walk()
    return [op for op in ops if op.name == "func.func" and op.blocks[0].ops]


def kernels_in(text: Text, options: ReadOptions) -> list[Op]:
    """The function that is asked for, or else all that have affine loops and call no other."""
    functions = functions_in(text)
    names = [function.properties["sym_name"] for function in functions]
    if options.function and functions:
        if options.function not in names:
            cause = f"there is no function {options.function}; it has {listing(names)}"
            raise InputError(cause, Location(text.name))
        return [functions[names.index(options.function)]]
    looping = [f for f in functions if any(op.name in _LOOPS for op in f.walk())]
    callers = [f for f in looping if any(op.properties.get("callee") in names for op in f.walk())]
    return [f for f in looping if f not in callers] or looping or functions
