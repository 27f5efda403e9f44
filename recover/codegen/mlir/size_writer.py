"""The parameters that are formulas of a function's values, as ops that compute them in `index`."""

from collections.abc import Callable, Mapping

from recover.codegen.mlir.signature import FrameSlot
from recover.frontends.mlir.vocabulary import ARITHMETIC, memref_parts
from recover.ir import build, walk
from recover.ir.nodes import Cast, Const, Deref, Element, Expr, Op, Place, Read, Select, Var
from recover.ir.printer import quoted
from recover.poly.row import ZERO, Row
from recover.poly.scop import c_types
from recover.support.errors import InputError
from recover.support.names import fresh

_OPS = ARITHMETIC | {
    "floord": ("", "floordivsi", "divui"), "ceild": ("", "ceildivsi", "ceildivui"),
    "min": ("", "minsi", "minui"), "max": ("", "maxsi", "maxui"),
}  # fmt: skip
_DIVISIONS = ("/", "%", "floord", "ceild")


class SizeSlots:
    """Adds to `slots`, under names that are not `taken`. `slot_of` gives a variable's own.

    If the old ops might not have come to a division, `guards_division` keeps it from trapping.
    """

    def __init__(
        self,
        slots: dict[str, FrameSlot],
        taken: set[str],
        slot_of: Callable[[Var], FrameSlot],
        extents: Mapping[Var, tuple[Var, int]],
        guards_division: bool,
    ) -> None:
        self._slots, self._taken, self._slot_of, self._extents = slots, taken, slot_of, extents
        self._guarded = _DIVISIONS if guards_division else ()

    def define(self, name: str, value: Expr) -> None:
        own = self.index(value)
        if isinstance(own, str) and own == next(reversed(self._slots), None):
            last = self._slots.pop(own)
            self._slots[name] = FrameSlot(
                name, "index", "local", True, last.operation, last.operands
            )
        else:
            self._slots[name] = FrameSlot(
                name, "index", "local", True, "arith.addi {}, {} : index", (own, ZERO)
            )

    def _op(self, operation: str, *operands: str | Row) -> str:
        self._taken.add(name := fresh("part", self._taken))
        self._slots[name] = FrameSlot(name, "index", "local", False, operation, operands)
        return name

    def index(self, value: Expr) -> str | Row:
        """A number, or the name of the slot that has the value."""
        match value:
            case Const():
                return Row.number(c_types.converted(int(value.value), "long"))
            case Read(place=Var() as var) if var in self._extents:
                memref = self._slot_of(self._extents[var][0])
                axis = Row.number(self._extents[var][1])
                return self._op(f"memref.dim {{}}, {{}} : {memref.type}", memref.name, axis)
            case Read():
                return self._load(value.place)
            case Cast() if build.is_integer(value.operand.type):
                return self._fitted(self.index(value.operand), value)
            case Select(then=Op(operands=(_, divisor))) if divisor == value.test:
                return self.index(value.then)  # It only keeps a division from trapping.
            case Op(operands=(left, right)) if value.operator in _OPS and build.is_integer(
                value.type
            ):
                one, other = self.index(left), self.index(right)
                if value.operator in self._guarded and build.number_in(right) is None:
                    other = self._op("arith.maxui {}, {} : index", other, Row.number(1))
                name = _OPS[value.operator][2 if c_types.is_unsigned(str(value.type)) else 1]
                result = self._op(f"arith.{name} {{}}, {{}} : index", one, other)
                return self._fitted(result, value) if value.wraps else result
        cause = f"the size {quoted(value)} cannot be written as MLIR; pass it as an argument"
        raise InputError(cause, value.span.locate() if value.span else None)

    def _fitted(self, own: str | Row, value: Expr) -> str | Row:
        """Wrapped around as the value's type does."""
        if (bits := c_types.INTEGER_BITS[str(value.type)]) == 64:
            return own
        narrow = self._op(f"arith.index_cast {{}} : index to i{bits}", own)
        cast = "index_castui" if c_types.is_unsigned(str(value.type)) else "index_cast"
        return self._op(f"arith.{cast} {{}} : i{bits} to index", narrow)

    def _load(self, place: Place) -> str:
        subscripts: list[str | Row] = []
        while isinstance(place, Element):
            subscripts.insert(0, self.index(place.index))
            place = place.array
        if isinstance(place, Deref):
            pointer, *offset = (
                place.pointer.operands if isinstance(place.pointer, Op) else [place.pointer]
            )
            subscripts.insert(0, self.index(offset[0]) if offset else ZERO)
            (place,) = walk.variables(pointer)
        assert isinstance(place, Var)
        slot = self._slot_of(place)
        own, (shape, element, _) = slot.name, memref_parts(slot.type)
        if element != slot.type:
            holes = ", ".join(["{}"] * len(shape))
            own = self._op(
                f"memref.load {{}}[{holes}] : {slot.type}", own, *subscripts[: len(shape)]
            )
        if element == "index" or slot.is_parameter:
            return own
        cast = "index_castui" if element == "i1" else "index_cast"
        return self._op(f"arith.{cast} {{}} : {element} to index", own)
