"""The values that two programs leave in an array, and where they part."""

import math
import struct
from collections.abc import Iterator

from recover.analysis.dependences import Dependences
from recover.model import c_types
from recover.model.kernel import Kernel
from recover.model.schedule import Schedule
from recover.native.harness import Program
from recover.native.program import HASH

Words = tuple[int, int]

_ELEMENT = struct.Struct("=QQ")
_TOLERANCES = {"float": 1e-3, "double": 1e-9, "long double": 1e-9}


def tolerance_for(kernel: Kernel, schedule: Schedule) -> float:
    """0, unless the schedule reassociates and there are reals. Their narrowest type then counts."""
    types = {array.name: array.element for array in kernel.arrays}
    if not any(c.reduced and types.get(c.reduced) in _TOLERANCES for c in kernel.computations):
        return 0
    if Dependences(kernel.without_reassociation()).is_legal(schedule):
        return 0
    written = (a.array for c in kernel.computations for a in c.accesses or () if a.is_write)
    return max(_TOLERANCES.get(types.get(name) or "", 0) for name in written)


def unequal(
    source: Program, target: Program, array: str, tolerance: float
) -> Iterator[tuple[int, Words, Words]]:
    """Each offset at which the two last dumps differ, with both values.

    Reals may differ by the `tolerance` times the largest finite magnitude in the source's array.
    """
    pairs = enumerate(zip(_dumped(source), _dumped(target), strict=True))
    found = ((k, *pair) for k, pair in pairs if pair[0] != pair[1])
    if not tolerance or source.type_of(array) not in c_types.FLOATING:
        return found
    sizes = filter(math.isfinite, (abs(_real(words)) for words in _dumped(source)))
    room = tolerance * max(sizes, default=0)
    return (
        (k, a, b)
        for k, a, b in found
        if math.isfinite(_real(a)) and not abs(_real(a) - _real(b)) <= room
    )


def spelled_value(words: Words, type_: str) -> str:
    if type_ == HASH:
        return f"{words[0]:#018x}"
    if c_types.is_integer(type_):
        is_negative = words[0] > c_types.largest(type_)
        return str(words[0] - is_negative * 2 ** c_types.INTEGER_BITS[type_])
    value, rest = struct.unpack("=dd", _ELEMENT.pack(*words))
    return f"{value!r}{rest:+}" if rest else repr(value)


def _real(words: Words) -> float:
    return float(struct.unpack("=dd", _ELEMENT.pack(*words))[0])


def _dumped(program: Program) -> Iterator[Words]:
    with program.dump_path.open("rb") as file:
        while chunk := file.read(_ELEMENT.size << 16):
            yield from _ELEMENT.iter_unpack(chunk)
