"""What a function's loops work on: its sizes, arrays and scalars."""

import re
from dataclasses import replace

from recover.frontends.mlir.ops import GLOBAL, LOADS, Op, Value
from recover.frontends.mlir.signature import FrameSlot, Signature
from recover.frontends.mlir.values import Values, sizes_in
from recover.frontends.mlir.vocabulary import (
    C_TYPES,
    NAMES_TAG,
    RESULT_TAG,
    memref_parts,
    string,
    symbol,
)
from recover.poly.row import Row
from recover.poly.scop.body import Load
from recover.poly.scop.kernel import Array
from recover.poly.scop.origin import Interface, Local, Words
from recover.support.names import fresh


def identifier(name: str, fallback: str) -> str:
    name = re.sub(r"[^\w$]", "_", name, flags=re.ASCII)
    return f"v{name}" if name[:1].isdigit() else name or fallback


def reads_result(op: Op) -> bool:
    """Whether the op loads a scalar in which recover has left a result."""
    if op.name not in LOADS or (cell := op.operands[0].op) is None:
        return False
    is_scalar = op.operands[0].type == f"memref<{op.results[0].type}>"
    return is_scalar and cell.name == "memref.alloca" and RESULT_TAG in cell.tags


class Frame:
    def __init__(self, function: Op) -> None:
        self.function = function
        self.values = Values(self._derived)
        self.arrays: dict[str, Array] = {}
        self.names: dict[Value, str] = {}
        """The memrefs, and the scalars that are passed by value."""
        self.depths: dict[str, int] = {}
        """The number of loops around the place where each of the function's own is made."""
        self.given_away: set[str] = set()
        """The arrays that a foreign op gets."""
        self._slots: dict[str, FrameSlot] = {}
        self._first_values: dict[str, str] = {}
        self._effects = ""
        arguments = function.blocks[0].arguments
        names = function.tags.get(NAMES_TAG)
        if not isinstance(names, list) or len(names) != len(arguments):
            names = [argument.name for argument in arguments]
        sizes = sizes_in(function)
        for k, (argument, given) in enumerate(zip(arguments, names, strict=True)):
            name = self.fresh(identifier(str(given), f"arg{k}"))
            is_size = argument.type == "index" or argument in sizes
            self._slots[name] = FrameSlot(name, argument.type, is_parameter=is_size)
            if is_size:
                self.values.rows[argument] = Row.atom(name)
            else:
                self._declare(argument, name)

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(name for name, slot in self._slots.items() if slot.is_parameter)

    @property
    def signature(self) -> Signature:
        own = self.function.properties
        is_private = own.get("sym_visibility") == "private"
        texts = dict(self.function.verbatim)
        given = {kind: iter(texts.pop(f"{kind[:3]}_attrs", ())) for kind in ("argument", "result")}
        slots = (
            replace(slot, attributes=next(given[slot.kind], "")) if slot.kind in given else slot
            for slot in self._slots.values()
        )
        others = (
            f"{string(k)} = {text}" for k, text in texts.items() if not k.startswith("recover.")
        )
        return Signature(own["sym_name"], tuple(slots), is_private, tuple(others))

    def interface(self, statements: frozenset[str]) -> Interface:
        slots = self._slots.values()
        own = frozenset(s.name for s in slots if s.kind == "local" and not s.is_global)
        own -= self.given_away
        return Interface(
            tuple(s.name for kind in ("argument", "result") for s in slots if s.kind == kind),
            tuple((slot.name, self._definition(slot)) for slot in slots),
            own,
            tuple(Local(name, depth, statements) for name, depth in self.depths.items() if depth),
            dead=own,
        )

    def _definition(self, slot: FrameSlot) -> Words:
        """A size's name is a word of its own, since a target may have another for it."""
        operands = ", ".join(
            o if isinstance(o, str) else o.text(()) for o in slot.operands * slot.is_parameter
        )
        operation = slot.operation if slot.is_parameter or slot.is_global else ""
        first = self._first_values.get(slot.name, "")
        return (f": {slot.type}", operation, first, *re.findall(r"[\w$]+|\S", operands))

    def fresh(self, name: str) -> str:
        return fresh(name, self._slots.keys() | self.arrays.keys())

    def _declare(self, value: Value, name: str, sizes: tuple[Row, ...] = ()) -> None:
        """A value of a type that is not understood is an error only once it is used."""
        shape, element, _ = memref_parts(value.type)
        if element in C_TYPES:
            dynamic = iter(sizes)
            extents = (next(dynamic, None) if n == "?" else Row.number(int(n)) for n in shape)
            self.arrays[name] = Array(name, C_TYPES[element], tuple(extents))
            self.names[value] = name

    def scalar(self, value: Value, user: Op, depth: int = 0, name: str = "") -> Array:
        """A new variable to hold a value."""
        if value.type not in C_TYPES:
            raise user.error(f"values of type {value.type} are not supported")
        name, type_ = self.fresh(name or identifier(value.name, "carried")), f"memref<{value.type}>"
        self._slots[name] = FrameSlot(name, type_, "local", False, f"memref.alloca() : {type_}")
        self.arrays[name], self.depths[name] = Array(name, C_TYPES[value.type], ()), depth
        return self.arrays[name]

    def make_result(self, scalar: Array) -> bool:
        """Let a local scalar be the next of the function's results, unless it is one already."""
        if (slot := self._slots[scalar.name]).kind != "local":
            return False
        del self._slots[scalar.name]
        operation = f"memref.alloca() {{{RESULT_TAG}}} : {slot.type}"
        self._slots[scalar.name] = replace(slot, kind="result", operation=operation)
        return True

    def effects(self) -> Array:
        """A scalar that stands for files, counters and whatever else calls share."""
        self._effects = self._effects or self.fresh("effects")
        return self.arrays.setdefault(self._effects, Array(self._effects, "int", ()))

    def allocate(self, op: Op, depth: int) -> None:
        """Take in a `memref.alloc`, `memref.alloca` or `memref.get_global`."""
        (value,), sizes = op.results, tuple(self.values.row(size, op) for size in op.operands)
        if any(size.varies for size in sizes):
            raise op.error(
                "the size of this buffer depends on a loop; allocate it before the loops"
            )
        if len(sizes) != memref_parts(value.type)[0].count("?"):
            raise op.error("the layout of this buffer has symbols; allocate it before the loops")
        operation = f"{op.name}({', '.join(['{}'] * len(sizes))}) : {value.type}"
        if op.name == GLOBAL:
            operation = f"{op.name} {symbol(op.properties['name'])} : {value.type}"
            if known := next((n for n, s in self._slots.items() if s.operation == operation), ""):
                if known in self.arrays:
                    self.names[value] = known
                return
        name = self.fresh(identifier(op.properties.get("name") or value.name, "buffer"))
        self._slots[name] = FrameSlot(name, value.type, "local", False, operation, sizes)
        self._declare(value, name, sizes)
        self._first_values[name] = op.verbatim.get("value", "")
        self.depths[name] = 0 if op.name == GLOBAL else depth

    def array(self, value: Value, user: Op) -> Array:
        if value.op and value.op.name == "memref.cast":
            return self.array(value.op.operands[0], user)
        if value not in self.names:
            origin = f", from {value.op.name}," if value.op else ""
            cause = f"this {value.type}{origin} is not a plain array of numbers"
            raise user.error(f"{cause}; use a ranked memref of integers, f32 or f64")
        return self.arrays[self.names[value]]

    def type_of(self, array: Array) -> str:
        return self._slots[array.name].type

    def by_value(self, value: Value) -> Load:
        """A scalar argument."""
        return Load(C_TYPES[value.type], self.names[value], ())

    def measure(self, op: Op) -> None:
        """Note the size that `memref.dim` gives, which becomes a parameter if it is not known."""
        array, axis = self.array(op.operands[0], op), self.values.rows.get(op.operands[1])
        if axis is None or not axis.is_number or not 0 <= axis.constant < len(array.extents):
            return
        extents = list(array.extents)
        if (extent := extents[axis.constant]) is None:
            name = identifier(op.results[0].name, f"{array.name}_{axis.constant}")
            operation = f"memref.dim {{}}, {{}} : {self.type_of(array)}"
            extent = extents[axis.constant] = self._parameter(name, operation, (array.name, axis))
            self.arrays[array.name] = replace(array, extents=tuple(extents))
        self.values.rows[op.results[0]] = extent

    def _derived(self, op: str, left: Row, right: Row, hint: str) -> Row:
        name = identifier(hint, "product" if op == "arith.muli" else "size")
        return self._parameter(name, f"{op} {{}}, {{}} : index", (left, right))

    def _parameter(self, name: str, operation: str, operands: tuple[str | Row, ...]) -> Row:
        for slot in self._slots.values():
            if (slot.operation, slot.operands) == (operation, operands):
                return Row.atom(slot.name)
        name = self.fresh(name)
        self._slots[name] = FrameSlot(name, "index", "local", True, operation, operands)
        return Row.atom(name)
