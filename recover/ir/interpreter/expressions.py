"""Compiles places and expressions to closures.

A scalar whose address is not needed lives in its slot. The slot of any other holds its address.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from math import prod
from typing import Any
from zlib import crc32

from recover.ir import build, nodes as ir, walk
from recover.ir.interpreter.arithmetic import RING, Operation, conversion, operation_of
from recover.ir.interpreter.halts import CannotRun, Fault, Trap
from recover.ir.interpreter.memory import (
    NOWHERE,
    NULL,
    Address,
    Allocation,
    bytes_of,
    innermost,
    kind_of,
    zero,
)
from recover.ir.interpreter.races import Detector
from recover.ir.interpreter.state import State
from recover.ir.nodes import Array, Const, Expr, Op, Place, Pointer, Scalar, Storage, Type, Var
from recover.poly.scop import c_types
from recover.support.errors import Span

Code = Callable[[], Any]
Constants = Callable[[Const], int]
"""Gives the value that a run takes for an integer constant."""

_UNDECLARED_ROW = 4099
"""The extent of a row that has none."""


def stuck(error: CannotRun) -> Code:
    """Code for what cannot run, which does no harm until it is reached."""

    def fail() -> None:
        raise CannotRun(error.cause, error.span)

    return fail


def unknown_input(name: str) -> CannotRun:
    return CannotRun(f"the first value of {name} is not known")


class Evaluator:
    """`keys` has the variables that are inputs, each with the name under which it is one."""

    def __init__(self, keys: Mapping[Var, str], is_c: bool, constants: Constants | None) -> None:
        self.state, self.keys = State(self.shape_of), keys
        self.span: Span | None = None
        """That of the statement which is being compiled."""
        self.originals: dict[Var, Any] = {}
        """What each counter of a concurrent loop held before the loop's head set a copy of it."""
        self._is_c, self._constants = is_c, constants
        self._slots: defaultdict[Var, list[Any]] = defaultdict(lambda: [None])
        self._in_memory: set[Var] = set()
        self._detector: Detector | None = None
        """If there is one, the code that is being compiled reports its accesses to it."""
        self._extents: dict[int, tuple[Expr, Code]] = {}

    def is_register(self, place: Place) -> bool:
        is_plain = isinstance(place, Var) and not isinstance(place.type, Array | ir.Record)
        is_local = isinstance(place, Var) and not place.outlives_call
        return is_plain and is_local and place not in self._in_memory

    def shape_of(self, type_: Type) -> tuple[int | None, ...]:
        if not isinstance(type_, Array):
            return ()
        inner = (_UNDECLARED_ROW if n is None else n for n in self.shape_of(type_.element))
        return self._extent(type_.extent)() if type_.extent else None, *inner

    def _extent(self, extent: Expr) -> Code:
        if id(extent) not in self._extents:
            self._extents[id(extent)] = extent, self.expression(extent)
        return self._extents[id(extent)][1]

    def _stride(self, type_: Type) -> Code:
        """The size of a type in bytes."""
        size, extents = bytes_of(innermost(type_)), []
        while isinstance(type_, Array):
            extent, type_ = type_.extent or build.number(_UNDECLARED_ROW), type_.element
            if isinstance(extent, Const):
                size *= self._extent(extent)()
            else:
                extents.append(self._extent(extent))
        if len(extents) == 1:
            [count] = extents
            return lambda: size * count()
        return (lambda: size * prod([count() for count in extents])) if extents else lambda: size

    def address(self, place: Place, is_accessed: bool = True) -> Callable[[], Address]:
        match place:
            case ir.Deref():
                return self.expression(place.pointer)
            case ir.Element():
                return self._element(place, is_accessed)
            case ir.Member():
                assert isinstance(place.record.type, ir.Record)
                record, at = self.address(place.record), place.record.type.fields[place.name].offset
                return lambda: ((base := record())[0], base[1] + at)
        slot = self._slots[place]
        return lambda: slot[0] or self._allocate(place)

    def _allocate(self, var: Var) -> Address:
        """Storage for a variable that no statement declares."""
        allocation = self.state.allocation(var.name, var.type)
        self._slots[var][0] = address = allocation, 0
        key = self.keys.get(var)
        if key:
            allocation.is_bounded = allocation.shape[:1] != (None,)
            self.state.share(allocation, key)
        is_given = var.storage is Storage.GLOBAL and key in self.state.inputs.sizes
        if var.initial is not None and (var.is_const or not key or (var.initial and not is_given)):
            self._initialize(var, allocation)
        elif not key and (var.outlives_call or var.storage is Storage.ARGUMENT):
            allocation.first = no_first_value
        return address

    def _initialize(self, var: Var, allocation: Allocation) -> None:
        table: dict[int, Any] = {}
        allocation.first = lambda _, offset: table.get(offset, zero(allocation, offset))
        for path, value in var.initial or ():
            place: Place = var
            for step in path:
                if isinstance(step, str):
                    place = ir.Member(place, step)
                else:
                    place = ir.Element(place, build.number(step))
            table[self.address(place)()[1]] = self.expression(value)()

    def _element(self, place: ir.Element, is_accessed: bool) -> Callable[[], Address]:
        array = place.array.type
        assert isinstance(array, Array)
        if array.extent is None or isinstance(place.array, Var):
            return self._advanced(self.address(place.array), place.index, place.type)
        base, index = self.address(place.array), self._index(place.index)
        stride, extent = self._stride(place.type), self._extent(array.extent)

        def element() -> Address:
            allocation, offset = base()
            if not 0 <= (k := index()) < extent() and (is_accessed or k != extent()):
                if not self._is_c:
                    cause = f"has the subscript {k} in a row of {extent()} in {allocation.name}"
                    raise Trap(Fault.OUTSIDE, cause, allocation.name)
                self.state.outcome.overruns = True
            return allocation, offset + k * stride()

        return element

    def _index(self, index: Expr) -> Code:
        """Addresses wrap around at 64 bits."""
        is_wide = index.type in (Scalar.UNSIGNED_LONG, Scalar.UNSIGNED_LONG_LONG)
        return self.expression(ir.Cast(Scalar.LONG, index) if is_wide else index)

    def _advanced(self, base: Code, count: Expr, type_: Type) -> Callable[[], Address]:
        index, stride = self._index(count), self._stride(type_)
        if any(not isinstance(extent, Const) for extent in walk.extents(type_)):
            return lambda: ((start := base())[0], start[1] + index() * stride())
        size = stride()
        return lambda: ((start := base())[0], start[1] + index() * size)

    def watched(self, place: Place, is_write: bool) -> Callable[[], Address]:
        """The address of an access, which is reported while strands run."""
        address, detector, span = self.address(place), self._detector, self.span
        if detector is None or ((var := walk.root(place)) and var.is_thread_local):
            return address

        def reported() -> Address:
            found = address()
            if detector.strands:
                detector.access(found, is_write, span)
            return found

        return reported

    def _read(self, place: Place) -> Code:
        state, span = self.state, self.span
        if isinstance(place, Var) and self.is_register(place):
            slot = self._slots[place]

            def unset() -> Any:
                if place.storage is Storage.ARGUMENT or not place.is_declared:
                    raise unknown_input(place.name)
                return state.arbitrary(place.name, place.type, span)

            return lambda: value if (value := slot[0]) is not None else unset()
        address, kind = self.watched(place, is_write=False), kind_of(place.type)

        def load() -> Any:
            allocation, offset = address()
            if allocation.kind is kind and (value := allocation.cells.get(offset)) is not None:
                return value
            return state.load((allocation, offset), kind, span)

        return load

    def truth(self, test: Expr) -> Code:
        code = self.expression(test)
        return (lambda: code()[0] is not NOWHERE) if isinstance(test.type, Pointer) else code

    def expression(self, value: Expr) -> Code:
        try:
            return self._expression(value)
        except CannotRun as error:
            return stuck(error)

    def _expression(self, value: Expr) -> Code:
        match value:
            case Const():
                number = NULL if isinstance(value.type, Pointer) else self.constant(value)
                return lambda: number
            case ir.Read():
                return self._read(value.place)
            case ir.AddressOf():
                return self.address(value.place, is_accessed=False)
            case ir.Select():
                test = self.truth(value.test)
                then, otherwise = self.expression(value.then), self.expression(value.otherwise)
                return lambda: then() if test() else otherwise()
            case ir.Cast():
                return self._cast(value)
            case ir.ExitValue():
                return self._exit_value(value)
            case Op(operator="!"):
                test = self.truth(value.operands[0])
                return lambda: not test()
            case Op(operator="&&" | "||"):
                left, right = map(self.truth, value.operands)
                if value.operator == "&&":
                    return lambda: bool(left() and right())
                return lambda: bool(left() or right())
            case Op(operands=(Expr(type=Pointer() as pointer), _)):
                return self._on_pointers(value, pointer.target)
        assert isinstance(value, Op | ir.Apply)
        return self._applied(value)

    def constant(self, node: Const) -> Any:
        if node.digits:
            raise CannotRun("long double differs from machine to machine")
        if not build.is_integer(node.type):
            return float(node.value)
        return self._constants(node) if self._constants else node.value

    def operation(self, node: ir.Cast | Op | ir.Apply) -> Operation:
        return operation_of(node)

    def _applied(self, node: Op | ir.Apply) -> Code:
        function, operands = self.operation(node), [*map(self.expression, node.operands)]
        if len(operands) != 2:
            return lambda: function(*[operand() for operand in operands])
        left, right = operands
        if not (isinstance(node, Op) and node.operator in RING and build.is_integer(node.type)):
            return lambda: function(left(), right())
        exact, (low, high) = RING[node.operator], c_types.span(str(node.type))
        return lambda: (
            n if low <= (n := exact(a := left(), b := right())) <= high else function(a, b)
        )

    def _on_pointers(self, node: Op, target: Type) -> Code:
        left = self.expression(node.operands[0])
        if isinstance(node.type, Pointer):
            return self._advanced(left, node.operands[1], target)
        right, stride = self.expression(node.operands[1]), self._stride(target)
        function = RING["-"] if node.operator == "-" else self.operation(node)

        def compared() -> Any:
            one, other = left(), right()
            if node.operator in ("==", "!="):
                return function(one, other)
            if one[0] is other[0]:
                result = function(one[1], other[1])
            else:
                result = function(_as_integer(one), _as_integer(other))
            return result // (stride() or 1) if node.operator == "-" else result

        return compared

    def _cast(self, node: ir.Cast) -> Code:
        old, new, operand = node.operand.type, node.type, self.expression(node.operand)
        if isinstance(new, Pointer):
            if isinstance(old, Pointer):
                return lambda: self._typed(operand(), new.target)
            if build.number_in(node.operand) != 0:
                raise CannotRun("an integer is taken for an address")
            return lambda: NULL
        if isinstance(old, Pointer) and isinstance(new, Scalar):
            convert = conversion(new)
            if new is Scalar.BOOL:
                return self.truth(node.operand)
            return lambda: convert(_as_integer(operand()))
        if build.is_integer(old) and build.is_integer(new):
            (low, high), (least, most) = c_types.span(str(old)), c_types.span(str(new))
            if least <= low and high <= most:
                return operand
        function = self.operation(node)
        return lambda: function(operand())

    def _typed(self, address: Address, target: Type) -> Address:
        """Untyped memory takes the type of the first pointer that it is cast to."""
        if address[0].element == ir.VOID != target and address[0] is not NOWHERE:
            address[0].retype(innermost(target), self.shape_of(target))
        return address

    def _exit_value(self, node: ir.ExitValue) -> Code:
        counter = Var(node.counter.name, node.counter.type, Storage.TEMPORARY)
        test = self.truth(walk.with_values(node.test, {node.counter: build.read(counter)}))
        first, slot, state = self.expression(node.first), self._slots[counter], self.state

        def exit_value() -> Any:
            slot[0] = first()
            while test():
                slot[0] += node.step
                state.spend(1)
            return slot[0]

        return exit_value


def no_first_value(allocation: Allocation, _: int) -> None:
    raise unknown_input(allocation.name)


def _as_integer(address: Address) -> int:
    """Inputs lie far apart, at addresses that are well aligned and the same in each run."""
    allocation, offset = address
    if not allocation.key and allocation is not NOWHERE:
        raise CannotRun(f"the address of {allocation.name} is not known")
    return (crc32(allocation.key.encode()) << 30) + offset
