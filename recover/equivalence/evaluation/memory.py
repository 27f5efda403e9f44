"""The variables of a run, and the data that they start with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from zlib import crc32

from recover.equivalence.evaluation.arithmetic import NoValueError, Number, conversion
from recover.equivalence.evaluation.rows import Point, Sizes
from recover.poly.row import Row
from recover.poly.scop import c_types
from recover.poly.scop.kernel import Array

_GOLDEN_RATIO = 0x9E3779B97F4A7C15


class Data(NamedTuple):
    """A kind of input. `real` and `integer` take a number that is drawn from 0 to 1."""

    real: Callable[[float], float]
    integer: Callable[[float], float]
    diagonal: int = 0
    """What is added on a matrix's diagonal, so that a factorization stays finite."""


POSITIVE = Data(lambda u: 0.5 + u, lambda u: 1 + 99 * u, diagonal=100)
SIGNED = Data(lambda u: 4 * u - 2, lambda u: 200 * u - 100)
TIED = Data(lambda u: int(4 * u) - 1, lambda u: 3 * u)
"""Few values, so that tests for equality hold and subscripts that are loaded stay small."""
LARGE = Data(lambda u: 2000 * u - 1000, lambda u: 80_000 * u - 40_000)


class Element(NamedTuple):
    array: str
    subscripts: Point

    def __str__(self) -> str:
        return self.array + "".join(f"[{k}]" for k in self.subscripts)


@dataclass(frozen=True, slots=True)
class Variables:
    """What a kernel works on. Only the `visible` ones count once they have run."""

    arrays: Mapping[str, Array]
    visible: frozenset[str]
    inputs: frozenset[str]
    """Those that may start with any value."""
    constants: Mapping[str, Number] = field(default_factory=dict)
    """The scalars that start with a known one. Reading any other before it is set is an error."""
    views: Mapping[str, tuple[Row, ...]] = field(default_factory=dict)
    """For an array that the statements see in another shape, its extents after the first."""


@dataclass(frozen=True, slots=True)
class Start:
    """The memory before a run. Each element's value depends on its name alone."""

    variables: Variables
    sizes: Sizes
    data: Data

    def value(self, array: str, subscripts: Point) -> Number:
        type_ = self.variables.arrays[array].element or "double"
        # What is a size to one kernel may be a plain variable to the other.
        known = self.sizes.get(array, self.variables.constants.get(array))
        if known is not None:
            return conversion(type_)(known)
        if array not in self.variables.inputs:
            raise NoValueError(f"the first value of {array} is not known")
        drawn = hash((crc32(array.encode()), *subscripts)) * _GOLDEN_RATIO % 2**64 / 2**64
        if c_types.is_integer(type_):
            return conversion(type_)(int(self.data.integer(drawn)))
        is_diagonal = len(subscripts) == 2 and subscripts[0] == subscripts[1]
        return conversion(type_)(self.data.real(drawn) + self.data.diagonal * is_diagonal)

    def extents(self, array: str) -> tuple[int | None, ...]:
        rows = self.variables.arrays[array].extents
        return tuple(None if row is None else row.evaluate((), self.sizes) for row in rows)


def is_within(subscripts: Point, extents: tuple[int | None, ...]) -> bool:
    pairs = zip(subscripts, extents, strict=True)
    return all(extent is None or 0 <= k < extent for k, extent in pairs)


def address(subscripts: Point, rows: Sequence[int]) -> int:
    """How many elements lie before this one, given the extents after the first."""
    found = subscripts[0]
    for subscript, extent in zip(subscripts[1:], rows, strict=True):
        found = found * extent + subscript
    return found


def carried(subscripts: Point, extents: tuple[int | None, ...]) -> Point:
    """The element that lies where these subscripts lead, if they run past the end of a row."""
    found = list(subscripts)
    for axis in range(len(found) - 1, 0, -1):
        if extent := extents[axis]:
            rows, found[axis] = divmod(found[axis], extent)
            found[axis - 1] += rows
    return tuple(found)
