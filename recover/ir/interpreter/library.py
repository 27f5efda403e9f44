"""The functions of the C library that a run can call, other than those of `<math.h>`."""

import struct
from collections.abc import Callable
from typing import Any

from recover.ir.interpreter.arithmetic import conversion
from recover.ir.interpreter.halts import CannotRun, Fault, Trap
from recover.ir.interpreter.memory import NOWHERE, POINTER, Address, Kind, bytes_of, innermost, zero
from recover.ir.interpreter.races import Detector
from recover.ir.interpreter.state import State
from recover.ir.nodes import VOID, Array, Pointer, Scalar
from recover.ir.passes.library.sizes import MOST_BYTES
from recover.support.errors import Span

HEAP = "heap"
"""The name of what `malloc` gives, until a variable points to it."""


class Library:
    """The calls of one statement."""

    def __init__(self, state: State, detector: Detector | None, span: Span | None) -> None:
        self._state, self._detector, self._span = state, detector, span

    def function(self, name: str, count: int) -> Callable[..., Any]:
        """The function of this name that takes so many arguments."""
        known: dict[tuple[str, int], Callable[..., Any]] = {
            ("memset", 3): self._set,
            ("bzero", 2): lambda start, count: self._set(start, 0, count) and None,
            ("memcpy", 3): self._copy_apart,
            ("memmove", 3): self.copy,
            ("malloc", 1): self._allocate,
            ("aligned_alloc", 2): self._allocate_aligned,
            ("memalign", 2): self._allocate_aligned,
            ("posix_memalign", 3): self._allocate_into,
            ("alloca", 1): self._allocate_on_stack,
            ("calloc", 2): self._allocate_zeros,
            ("free", 1): self._free,
            ("abort", 0): self._abort,
        }
        if (key := (name.removeprefix("__builtin_"), count)) not in known:
            raise CannotRun(f"what {name} does is not known")
        return known[key]

    def _report(self, address: Address, is_write: bool) -> None:
        self._state.spend(1)
        if self._detector and self._detector.strands:
            self._detector.access(address, is_write, self._span)

    def _set(self, start: Address, byte: int, count: int) -> Address:
        allocation = start[0]
        _need_count(count)
        for offset, kind in allocation.leaves(start[1], count):
            value = _repeated(byte % 256, kind) if byte % 256 else zero(allocation, offset)
            if value is None:
                raise CannotRun(f"{allocation.name} is taken as bytes")
            self._report((allocation, offset), is_write=True)
            self._state.store((allocation, offset), kind, value, self._span)
        return start

    def copy(self, to: Address, origin: Address, count: int) -> Address:
        """What is unset may be copied, and leaves its copy unset."""
        _need_count(count)
        if to[0].element == VOID and to[0] is not NOWHERE:
            to[0].retype(origin[0].element, ())
        loaded = []
        for offset, kind in origin[0].leaves(origin[1], count):
            self._report((origin[0], offset), is_write=False)
            origin[0].checked(offset, kind, "reads")
            loaded.append((offset - origin[1] + to[1], kind, origin[0].value(offset)))
        for offset, kind, value in loaded:
            self._report((to[0], offset), is_write=True)
            if value is None and not to[0].first:
                to[0].checked(offset, kind, "writes")
                to[0].cells.pop(offset, None)
                continue
            if value is None:
                value = self._state.load((origin[0], offset + origin[1] - to[1]), kind, self._span)
            self._state.store((to[0], offset), kind, value, self._span)
        return to

    def _copy_apart(self, to: Address, origin: Address, count: int) -> Address:
        if to[0] is origin[0] and 0 < abs(to[1] - origin[1]) < count:
            raise Trap(Fault.OUTSIDE, f"gives memcpy two parts of {to[0].name} that overlap")
        return self.copy(to, origin, count)

    def _allocate_aligned(self, alignment: int, size: int, least: int = 1) -> Address:
        if alignment < least or alignment.bit_count() != 1:
            raise CannotRun(f"an allocation with the alignment {alignment} may fail")
        return self._allocate(size)

    def _allocate_into(self, pointer: Address, alignment: int, size: int) -> int:
        address = self._allocate_aligned(alignment, size, least=bytes_of(POINTER))
        type_ = pointer[0].leaf(pointer[1])[0]
        address[0].name = pointer[0].cell_name(pointer[1])
        if isinstance(type_, Pointer) and type_.target != VOID:
            address[0].retype(innermost(type_.target), address[0].shape_of(type_.target))
        self._state.store(pointer, POINTER, address, self._span)
        return 0

    def _allocate_on_stack(self, size: int) -> Address:
        address = self._allocate(size)
        address[0].is_heap = False
        return address

    def _allocate(self, size: int) -> Address:
        if size > MOST_BYTES:
            raise CannotRun("there may not be so much memory")
        allocation = self._state.allocation(HEAP, Array(VOID, None))
        allocation.size, allocation.is_heap = size, True
        return allocation, 0

    def _allocate_zeros(self, count: int, size: int) -> Address:
        address = self._allocate(count * size)
        address[0].first = zero
        return address

    def _free(self, address: Address) -> None:
        allocation, offset = address
        if allocation is NOWHERE:
            return
        if not (allocation.is_heap or allocation.is_bounded):
            raise CannotRun(f"{allocation.name} is freed, which the caller may not expect")
        if offset or allocation.is_freed or not allocation.is_heap:
            raise Trap(Fault.FREED, f"frees {allocation.name}, which is not allocated")
        allocation.free()

    def _abort(self) -> None:
        raise Trap(Fault.ASSERTION, "aborts")


def _need_count(count: int) -> None:
    if count >= 1 << 63:
        raise Trap(Fault.OUTSIDE, "takes a negative number for a count of bytes")


def _repeated(byte: int, kind: Kind) -> Any:
    """The number all of whose bytes are this one, if there is such a number."""
    pattern = bytes([byte]) * bytes_of(kind)
    if kind in (Scalar.FLOAT, Scalar.DOUBLE):
        return struct.unpack("f" if kind is Scalar.FLOAT else "d", pattern)[0]
    if isinstance(kind, Scalar) and kind.is_integer and kind is not Scalar.BOOL:
        return conversion(kind)(int.from_bytes(pattern, "little"))
    return None
