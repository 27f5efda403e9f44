"""What a function's loops work on: its sizes, arrays and scalars, and its affine values."""

import re
from dataclasses import replace

from recover.formats.mlir.emitter import string, symbol
from recover.formats.mlir.loop_writer import NAMES_TAG
from recover.formats.mlir.ops import AffineMap, Op, Value
from recover.formats.mlir.signature import FrameSlot, Signature
from recover.model.body import Load
from recover.model.kernel import Array
from recover.model.names import fresh
from recover.model.origin import Interface, Local
from recover.model.row import Row
from recover.model.size import within_limits

C_TYPES = {
    "f32": "float", "f64": "double", "f80": "long double", "i1": "_Bool", "i8": "signed char",
    "i16": "short", "i32": "int", "i64": "long", "index": "long",
}  # fmt: skip
_MEMREF = re.compile(r"memref<((?:(?:\d+|\?)x)*)(\w+)>")
_OWN = ("memref.alloc", "memref.dim")
_SIZE_CASTS = ("arith.index_cast", "arith.extsi")
_SIZE_ARITHMETIC = (*_SIZE_CASTS, "arith.addi", "arith.subi", "arith.muli", "arith.floordivsi")


def identifier(name: str, fallback: str) -> str:
    name = re.sub(r"\W", "_", name, flags=re.ASCII)
    return f"v{name}" if name[:1].isdigit() else name or fallback


class Frame:
    def __init__(self, function: Op) -> None:
        self.function = function
        self.rows: dict[Value, Row] = {}
        self.arrays: dict[str, Array] = {}
        self.names: dict[Value, str] = {}
        """The memrefs, and the scalars that are passed by value."""
        self.depths: dict[str, int] = {}
        """The number of loops around the place where each of the function's own is made."""
        self._slots: dict[str, FrameSlot] = {}
        self._first_values: dict[str, str] = {}
        arguments = function.blocks[0].arguments
        names = function.tags.get(NAMES_TAG)
        if not isinstance(names, list) or len(names) != len(arguments):
            names = [argument.name for argument in arguments]
        sizes = _sizes(function)
        for k, (argument, given) in enumerate(zip(arguments, names, strict=True)):
            name = self.fresh(identifier(str(given), f"arg{k}"))
            is_size = argument.type == "index" or argument in sizes
            self._slots[name] = FrameSlot(name, argument.type, is_parameter=is_size)
            if is_size:
                self.rows[argument] = Row.atom(name)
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
        declarations = [
            (
                s.name,
                (
                    s.type,
                    self._first_values.get(s.name, ""),
                    *map(str, s.operands * s.is_parameter),
                ),
            )
            for s in slots
        ]
        own = frozenset(s.name for s in slots if s.kind == "local" and s.operation.startswith(_OWN))
        return Interface(
            tuple(s.name for kind in ("argument", "result") for s in slots if s.kind == kind),
            tuple(declarations),
            own,
            tuple(Local(name, depth, statements) for name, depth in self.depths.items() if depth),
            dead=own,
        )

    def fresh(self, name: str) -> str:
        return fresh(name, self._slots)

    def _declare(self, value: Value, name: str, sizes: tuple[Row, ...] = ()) -> None:
        """A value of a type that is not understood is an error only once it is used."""
        memref = _MEMREF.fullmatch(value.type)
        shape, element = (memref[1].split("x")[:-1], memref[2]) if memref else ([], value.type)
        if element in C_TYPES and element != "index":
            dynamic = iter(sizes)
            extents = (next(dynamic, None) if n == "?" else Row.number(int(n)) for n in shape)
            self.arrays[name] = Array(name, C_TYPES[element], tuple(extents))
            self.names[value] = name

    def scalar(self, value: Value, user: Op, depth: int = 0, is_result: bool = False) -> Load:
        """A new variable to hold a value."""
        if value.type not in C_TYPES:
            raise user.error(f"values of type {value.type} are not supported")
        name = self.fresh("result" if is_result else identifier(value.name, "carried"))
        type_ = f"memref<{value.type.replace('index', 'i64')}>"
        slot = FrameSlot(name, type_, "local", operation=f"memref.alloca() : {type_}")
        self._slots[name] = replace(slot, kind="result") if is_result else slot
        self.arrays[name], self.depths[name] = Array(name, C_TYPES[value.type], ()), depth
        return Load(C_TYPES[value.type], name, ())

    def allocate(self, op: Op, depth: int) -> None:
        """Take in a `memref.alloc`, `memref.alloca` or `memref.get_global`."""
        (value,), sizes = op.results, tuple(self.row(size, op) for size in op.operands)
        if any(size.varies for size in sizes):
            raise op.error("the size of this buffer depends on a loop")
        operation = f"{op.name}({', '.join(['{}'] * len(sizes))}) : {value.type}"
        if op.name == "memref.get_global":
            operation = f"{op.name} {symbol(op.properties['name'])} : {value.type}"
            if known := next((n for n, s in self._slots.items() if s.operation == operation), ""):
                self._declare(value, known)
                return
        name = self.fresh(identifier(op.properties.get("name") or value.name, "buffer"))
        self._slots[name] = FrameSlot(name, value.type, "local", False, operation, sizes)
        self._declare(value, name, sizes)
        self._first_values[name] = op.verbatim.get("value", "")
        self.depths[name] = 0 if op.name == "memref.get_global" else depth

    def array(self, value: Value, user: Op) -> Array:
        if value.op and value.op.name == "memref.cast":
            return self.array(value.op.operands[0], user)
        if value not in self.names:
            origin = f", from {value.op.name}," if value.op else ""
            raise user.error(f"this {value.type}{origin} is not a plain array of numbers")
        return self.arrays[self.names[value]]

    def applied(self, op: Op, key: str, operands: list[Value]) -> list[Row]:
        """The results of one of an op's maps."""
        map_ = op.properties.get(key, op.tags.get(key))
        if not isinstance(map_, AffineMap):
            raise op.error("this map is not affine, or is past the limits on expressions")
        used = {atom for row in map_.rows for atom in row.atoms() if isinstance(atom, int)}
        values: dict[int | str, Row] = {k: self.row(operands[k], op) for k in sorted(used)}
        return [within_limits(row.substitute(values)) for row in map_.rows]

    def row(self, value: Value, user: Op) -> Row:
        if (row := self.rows.get(value)) is None:
            origin = f"the result of {value.op.name}" if value.op else f"%{value.name}"
            raise user.error(f"{origin} is not an affine function of the loops and the sizes")
        return row

    def by_value(self, value: Value) -> Load:
        """A scalar argument."""
        return Load(C_TYPES[value.type], self.names[value], ())

    def evaluate(self, op: Op) -> None:
        """Note the op's result if it is affine."""
        if len(op.results) == 1 and (row := self._evaluated(op)) is not None:
            self.rows[op.results[0]] = within_limits(row)

    def _evaluated(self, op: Op) -> Row | None:
        if op.name == "memref.dim" and op.operands[1] in self.rows:
            return self._extent(op)
        if op.results[0].type not in ("index", "i32", "i64"):
            return None
        if not all(operand in self.rows for operand in op.operands):
            return None
        match op.name, [self.rows[operand] for operand in op.operands]:
            case "arith.constant", []:
                return Row.number(op.properties["value"])
            case "affine.apply", _:
                return self.applied(op, "map", op.operands)[0]
            case "arith.index_cast" | "arith.extsi", [row]:
                return row
            case "arith.addi", [left, right]:
                return left + right
            case "arith.subi", [left, right]:
                return left - right
            case "arith.muli", [left, right] if left.is_number or right.is_number:
                return right * left.constant if left.is_number else left * right.constant
            case "arith.floordivsi", [left, right] if right.is_number and right.constant > 0:
                return left.floor(right.constant)
        return None

    def _extent(self, op: Op) -> Row | None:
        """The size that `memref.dim` gives, which becomes a parameter if it is not known."""
        array, axis = self.array(op.operands[0], op), self.rows[op.operands[1]]
        if not axis.is_number or not 0 <= axis.constant < len(array.extents):
            return None
        extents = list(array.extents)
        if extents[axis.constant] is None:
            name = self.fresh(identifier(op.results[0].name, "dim"))
            operation = f"memref.dim {{}}, {{}} : {self._slots[array.name].type}"
            self._slots[name] = FrameSlot(
                name, "index", "local", True, operation, (array.name, axis)
            )
            extents[axis.constant] = Row.atom(name)
            self.arrays[array.name] = replace(array, extents=tuple(extents))
        return extents[axis.constant]


def _sizes(function: Op) -> set[Value]:
    """The integers from which an `index` is computed."""
    pending = [r for op in function.walk() for r in op.results if r.type == "index"]
    found: set[Value] = set()
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += value.op.operands if value.op and value.op.name in _SIZE_ARITHMETIC else ()
    return found
