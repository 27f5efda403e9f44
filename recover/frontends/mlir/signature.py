"""The function around a SCoP's loops."""

from dataclasses import dataclass
from typing import Literal

from recover.poly.row import Row


@dataclass(frozen=True, slots=True)
class FrameSlot:
    """One parameter or array, and how the function comes by it.

    A `local` is the result of `operation`, which has `{}` for each of its `operands`: earlier slots
    by name, or rows of parameters. A `result` is a scalar that the function returns.
    """

    name: str
    type: str
    kind: Literal["argument", "local", "result"] = "argument"
    is_parameter: bool = False
    operation: str = ""
    operands: tuple[str | Row, ...] = ()
    attributes: str = ""
    is_clamped: bool = False
    """Whether a row among its operands may be negative, and then stands for 0."""

    @property
    def is_global(self) -> bool:
        return self.operation.startswith("memref.get_global")

    def attributed(self, type_: str) -> str:
        return f"{type_} {self.attributes}" if self.attributes.strip("{}") else type_


@dataclass(frozen=True, slots=True)
class Signature:
    name: str
    slots: tuple[FrameSlot, ...]
    is_private: bool = False
    attributes: tuple[str, ...] = ()
