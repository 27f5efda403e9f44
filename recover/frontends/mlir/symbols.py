"""The globals of a file as variables, and digests by which ops of two files are compared."""

import re
from collections.abc import Iterable, Sequence
from hashlib import sha256
from itertools import product

from recover.frontends.memrefs import View, array_type
from recover.frontends.mlir.memrefs import element_of, extents_of, is_array
from recover.frontends.mlir.ops import GLOBAL, Op, walk
from recover.frontends.mlir.parser import without_locations
from recover.frontends.mlir.vocabulary import identifier, memref_parts
from recover.ir.nodes import Apply, Const, Expr, Scalar, Storage, Var

_VALUE_OR_STRING = re.compile(r'(%\w+)|"(?:\\.|[^"\\])*+"')


def digest(ops: Iterable[Op]) -> str:
    """A hash of the ops with their attributes, types and regions. Values count by position."""
    parts: list[str] = []
    for op in ops:
        text = "\n".join(without_locations(line).strip() for line in op.lines)
        # Only the forms have the resources that attributes name.
        parts += (_numbered(text), *(inner.form for inner in op.walk()))
    return sha256(ascii(parts).encode()).hexdigest()


def _numbered(text: str) -> str:
    names: dict[str, str] = {}
    return _VALUE_OR_STRING.sub(
        lambda found: names.setdefault(found[0], f"%{len(names)}" if found[1] else found[0]), text
    )


class Globals:
    """`views` has each `memref.global` of numbers that one of the functions gets."""

    def __init__(self, functions: Sequence[Op]) -> None:
        self.effects = Var("effects", Scalar.INT, Storage.GLOBAL, is_restrict=True)
        """Stands for files, counters and whatever else foreign ops share."""
        getters = (op for op in walk(functions) if op.name == GLOBAL and len(op.symbols) == 1)
        types = {op.symbols[0]: op.results[0].type for op in getters}
        self.types = {op: type_ for op, type_ in types.items() if is_array(type_)}
        self.views = {op: _view(op, type_) for op, type_ in self.types.items()}


def _view(op: Op, type_: str) -> View:
    own, extents = op.properties, extents_of(type_, ())
    is_defined = own.get("initial_value", True) is not True
    root = Var(
        identifier(own["sym_name"], "buffer"),
        array_type(element_of(type_), extents),
        Storage.STATIC if own.get("sym_visibility") == "private" else Storage.GLOBAL,
        initial=_initial(op, type_) if is_defined else None,
        is_const="constant" in own,
        alignment=own.get("alignment", 0),
        span=op.span,
    )
    return View(root, extents)


def _initial(op: Op, type_: str) -> tuple[tuple[tuple[int, ...], Expr], ...]:
    """A table that is too large to list, or that xDSL misreads, is known by its digest alone."""
    shape, element, _ = memref_parts(type_)
    scalar, values = element_of(type_), op.properties["initial_value"]
    has_bit_patterns = not scalar.is_integer and re.search(r'dense<[^">]*0x', op.form)
    if not isinstance(values, list) or element == "f80" or has_bit_patterns:
        is_zero = re.search(r"initial_value = dense<0(?:\.0+e\+00)?> ", op.form)
        unknown = Apply(scalar, digest([op]), (), is_foreign=True)
        return () if is_zero else (((0,) * len(shape), unknown),)
    numbers = (Const(scalar, value & 1 if element == "i1" else value) for value in values)
    return tuple(zip(product(*(range(int(n)) for n in shape)), numbers, strict=True))
