"""The values that two programs leave in an array, and where they part."""

import math
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from recover.analysis.dependences import Dependences
from recover.analysis.sizes import Box
from recover.native.program import HASH
from recover.poly.schedule import Schedule
from recover.poly.scop import c_types
from recover.poly.scop.kernel import Kernel

Words = tuple[int, int]

_ELEMENT = struct.Struct("=QQ")
_CHUNK = 4096
_TOLERANCES = {"float": 1e-3, "double": 1e-9, "long double": 1e-9}


def tolerance_for(kernel: Kernel, schedule: Schedule) -> float:
    """0, unless the schedule reassociates and there are reals. Their narrowest type then counts."""
    types = {array.name: array.element for array in kernel.arrays}
    if not any(c.reduced and types.get(c.reduced) in _TOLERANCES for c in kernel.computations):
        return 0
    if Dependences(kernel.without_reassociation()).is_legal(schedule):
        return 0
    written = (a.array for c in kernel.computations for a in c.accesses or () if a.is_write)
    return tolerance_of(types.get(name) or "" for name in written)


def tolerance_of(types: Iterable[str]) -> float:
    """That of the narrowest real type, or 0 if there is none."""
    return max((_TOLERANCES.get(type_, 0) for type_ in types), default=0)


@dataclass(frozen=True, slots=True)
class Dumps:
    """The files in which two runs have left an array of this `type`."""

    source: Path
    target: Path
    type: str

    def unequal(self, tolerance: float) -> Iterator[tuple[int, Words, Words]]:
        """Each offset at which they differ, with both values.

        Reals may differ by the `tolerance` times the largest finite magnitude in the source's.
        """
        if not tolerance or self.type not in c_types.FLOATING:
            return self._unequal_bits()
        reals = chain.from_iterable(memoryview(c).cast("d")[::2] for c in _chunks(self.source))
        room = tolerance * max(filter(math.isfinite, map(abs, reals)), default=0)
        return (
            (k, a, b)
            for k, a, b in self._unequal_bits()
            if math.isfinite(_real(a)) and not abs(_real(a) - _real(b)) <= room
        )

    def gap(self) -> float:
        """The widest between two values. Integers are equal, or else 1 apart."""
        if self.type not in c_types.FLOATING:
            return float(any(self._unequal_bits()))
        gaps = (abs(_real(a) - _real(b)) for _, a, b in self._unequal_bits())
        return max((math.inf if math.isnan(gap) else gap for gap in gaps), default=0)

    def _unequal_bits(self) -> Iterator[tuple[int, Words, Words]]:
        for n, chunks in enumerate(zip(_chunks(self.source), _chunks(self.target), strict=True)):
            if chunks[0] != chunks[1]:
                pairs = enumerate(zip(*map(_ELEMENT.iter_unpack, chunks), strict=True), n * _CHUNK)
                yield from ((k, a, b) for k, (a, b) in pairs if a != b)


def spelled_value(words: Words, type_: str) -> str:
    if type_ == HASH:
        return f"{words[0]:#018x}"
    if c_types.is_integer(type_):
        is_negative = words[0] > c_types.largest(type_)
        return str(words[0] - is_negative * 2 ** c_types.INTEGER_BITS[type_])
    value, rest = struct.unpack("=dd", _ELEMENT.pack(*words))
    return f"{value!r}{rest:+}" if rest else repr(value)


def spelled_subscripts(offset: int, box: Box) -> str:
    """Those of the element at an offset. Outside the box, it is the first that is out of range."""
    text = ""
    for span in reversed(box[1:]):
        offset, within = divmod(offset, len(span))
        text = f"[{span[within]}]{text}"
    return f"[{box[0].start + offset}]{text}" if box else ""


def _real(words: Words) -> float:
    return float(struct.unpack("=dd", _ELEMENT.pack(*words))[0])


def _chunks(dump: Path) -> Iterator[bytes]:
    with dump.open("rb") as file:
        while chunk := file.read(_ELEMENT.size * _CHUNK):
            yield chunk
