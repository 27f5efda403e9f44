"""A use of an array, as the search for its shape sees it."""

from collections.abc import Hashable
from typing import NamedTuple

from recover.ir.extract.point import Point
from recover.ir.nodes import Expr
from recover.poly.row import Row


class Touch(NamedTuple):
    """One case of a subscript, by its statement and its row as that was first read.

    `extent` is the declared size of the array. A load whose value goes nowhere gets no `date`.
    """

    key: tuple[Hashable, Row]
    point: Point
    row: Row
    may_read: bool
    must_write: bool
    extent: Expr | None
    date: tuple[Row, ...] | None = None
