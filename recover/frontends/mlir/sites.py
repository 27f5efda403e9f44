"""The places at which a function reads and writes memory, and what encloses them."""

from __future__ import annotations

from dataclasses import dataclass

from recover.frontends.mlir.ops import Block, Op, Value
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.marks import UNMARKED, Marks
from recover.poly.row import Row
from recover.poly.scop.kernel import Array


@dataclass(frozen=True, slots=True)
class Scope:
    """What encloses an op. `loops` has an op for each iterator, `blocks` every block."""

    iterators: tuple[str, ...] = ()
    domain: Domain = EVERYWHERE
    vector: tuple[Row, ...] = ()
    loops: tuple[Op, ...] = ()
    blocks: tuple[Block, ...] = ()
    marks: Marks = UNMARKED
    arms: tuple[Arm, ...] = ()


@dataclass(frozen=True, slots=True)
class Arm:
    """One side of an `scf.if` on data. Without loops in it, the whole op `is_statement`."""

    op: Op
    is_else: bool
    is_statement: bool
    scope: Scope
    place: int


@dataclass(frozen=True, slots=True)
class Element:
    """A subscript that is not affine is the value that it is computed as."""

    array: Array
    subscripts: tuple[Row | Value, ...] = ()


@dataclass(frozen=True, slots=True)
class Site:
    """A load or a store. `place` counts in textual order.

    A store has the `value` stored, or the `original` that it copies. A foreign op with effects
    `touches` arrays, and stores its result, if it has one, as that `value`.
    """

    op: Op
    scope: Scope
    place: int
    element: Element | None
    value: Value | None = None
    original: Element | None = None
    touches: tuple[Array, ...] = ()

    @property
    def caller(self) -> Op:
        """The foreign op, if it `touches` any array."""
        return self.value.op if self.value and self.value.op else self.op
