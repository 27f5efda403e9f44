"""What an intrinsic's definition is made of: the kinds of its operands, and what it gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from recover.frontends.c.builder.context import Lanes
from recover.frontends.c.vectors.terms import size_of
from recover.ir.nodes import Expr, Place, Scalar


@dataclass(frozen=True)
class Register:
    """A vector of the C type `name`. A definition gets it as a term with these lanes.

    It gets one that `is_whole` as it is, with whatever lanes it has.
    """

    name: str
    lane: Scalar
    size: int
    is_whole: bool = False

    @property
    def count(self) -> int:
        return self.size // size_of(self.lane)

    @property
    def whole(self) -> "Register":
        return replace(self, is_whole=True)


@dataclass(frozen=True)
class Bits:
    """An integer with a bit for each of `count` lanes. A definition has it as a test."""

    name: str
    count: int


class Immediate(NamedTuple):
    """An integer constant, which a definition gets as a number."""

    values: Sequence[int]


class Memory(NamedTuple):
    """A pointer. A definition gets a function from a subscript to the place of that number.

    Without a `lane`, the first `size` bytes of a vector are loaded or stored as they are.
    """

    lane: Scalar | None
    is_written: bool = False
    alignment: int = 0
    size: int = 0


@dataclass(frozen=True)
class Store:
    """The term goes to the place, in each of `count` lanes where the test holds."""

    place: Place
    term: Expr
    count: int
    test: Expr | None = None


class Widened(NamedTuple):
    """A vector whose lower lanes are those of the value. The others have none."""

    value: Lanes


Kind = Register | Bits | Immediate | Memory | Scalar


class Intrinsic(NamedTuple):
    """`define` gives a term, whole lanes or a `Store`. For a `Scalar`, the term has no lane.

    Where compilers differ in the order of a reduction of reals, `is_unordered` says so.
    """

    result: Kind | None
    operands: tuple[Kind, ...]
    define: Callable[..., Any]
    is_unordered: bool = False


Table = dict[str, Intrinsic]


def same(value: Any) -> Any:
    return value
