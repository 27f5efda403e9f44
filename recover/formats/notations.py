"""The table of notations. A module is imported only once a file turns out to need it.

Each module has `read(text, options) -> tuple[Scop, ...]` and, if it is `writable`,
`write(kernel, schedule) -> str`.
"""

import re
from dataclasses import dataclass
from importlib import import_module

from recover.formats.scop import ReadOptions, Scop
from recover.model.errors import InputError, Text
from recover.model.kernel import Kernel
from recover.model.schedule import Schedule


@dataclass(frozen=True, slots=True)
class Notation:
    name: str
    module: str
    signature: str
    """A pattern that files of this notation hold, and files of later notations do not."""
    writable: bool = True


NOTATIONS = (
    Notation("openscop", "openscop", r"^\s*<OpenScop>"),
    Notation("graphite", "graphite", r"^\[scheduler\] ", writable=False),
    Notation("pluto", "pluto_log", r"^\s*T\(S\d+\):", writable=False),
    Notation("jscop", "jscop", r'"statements"\s*:'),
    Notation("isl-tree", "isl_tree", r'\bdomain"?\s*:\s*"'),
    Notation("mlir", "mlir", r"\bfunc\.func\b"),
    Notation("c", "c", r"^\s*#\s*pragma\s+scop|\bfor\s*\("),
    Notation("isl", "isl_map", r"^[^#\n]*\{"),
    Notation("text", "plain", r""),
)
WRITABLE = tuple(notation.name for notation in NOTATIONS if notation.writable)


def detect(text: Text) -> Notation:
    return next(n for n in NOTATIONS if re.search(n.signature, text.content, re.MULTILINE))


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    """Every SCoP of a text in any notation."""
    module = import_module(f"recover.formats.{detect(text).module}")
    scops: tuple[Scop, ...] = module.read(text, options)
    return scops


def write(kernel: Kernel, schedule: Schedule, notation: str) -> str:
    """The kernel's statements under `schedule`."""
    if notation not in WRITABLE:
        raise InputError(f"cannot write {notation!r}; choose from {', '.join(WRITABLE)}")
    module = next(n.module for n in NOTATIONS if n.name == notation)
    written: str = import_module(f"recover.formats.{module}").write(kernel, schedule)
    return written
