"""The table of notations. A module is imported only once a file turns out to need it.

Each module has `read(text, options) -> tuple[Scop, ...]` and, if it is `writable`,
`write(kernel, schedule) -> str`.
"""

import re
from dataclasses import dataclass, replace
from importlib import import_module

from recover.model.cleaning import cleaned, retyped, untitled_code
from recover.model.errors import InputError, LimitError, Location, Text
from recover.model.kernel import Kernel
from recover.model.schedule import Schedule
from recover.model.scop import ReadOptions, Scop


@dataclass(frozen=True, slots=True)
class Notation:
    name: str
    module: str
    signature: str
    """A pattern that files of this notation hold, and files of later notations do not."""
    writable: bool = True
    is_code: bool = False
    has_marks: bool = False


_LINE = r"^[^\S\n]*+"
_C = (
    rf"{_LINE}(?:#[^\S\n]*+(?:pragma\s++scop|include\s*+[<\"])|(?:static|void|typedef)\s)"
    r"|for\s*+\([^;]{0,200}+;[^;]{0,200}+;"
)
_MLIR = r"(?:func\.func|affine\.for|transform\.(?:named_)?sequence)\b"
NOTATIONS = (
    Notation("openscop", "openscop", rf"{_LINE}<OpenScop>"),
    Notation("graphite", "graphite", rf"{_LINE}(?:\[scheduler\] |;; Function )", writable=False),
    Notation("pluto", "pluto_log", rf"{_LINE}T\(S\w*+\):|^\[[pP]luto\] ", writable=False),
    Notation("mlir", "mlir", _MLIR, is_code=True, has_marks=True),
    Notation("jscop", "jscop", r'"statements"\s*+:'),
    Notation("isl-tree", "isl.trees", r'domain"?[^\S\n]*+:\s*+"|^Calculated schedule:'),
    Notation("c", "c", _C, is_code=True, has_marks=True),
    Notation("isl", "isl.maps", r"(?<![_^])\{"),
    Notation("text", "plain", r"", has_marks=True),
)
WRITABLE = tuple(notation.name for notation in NOTATIONS if notation.writable)
WITH_MARKS = tuple(notation.name for notation in NOTATIONS if notation.has_marks)
_COMMENT = re.compile(r"#(?![^\S\n]*+(?:pragma|include))[^\n]*|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")


def detect(text: Text) -> Notation:
    """The notation of a cleaned text, whatever its comments mention."""
    first, *others = NOTATIONS
    if re.search(first.signature, text.content, re.MULTILINE):
        return first
    content = _COMMENT.sub("", text.content)
    return next(n for n in others if re.search(n.signature, content, re.MULTILINE))


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    """Every SCoP of a text in any notation."""
    given, text = text, cleaned(text)
    if not text.content.strip():
        raise InputError("it is empty", Location(text.name))
    notation = detect(retyped(text))
    if (
        options.function
        and notation.name in ("isl", "text")
        and _has_function(text, options.function)
    ):
        notation = next(n for n in NOTATIONS if n.name == "c")
    if notation.is_code:
        text = untitled_code(text)
    module = import_module(f"recover.formats.{notation.module}")
    try:
        scops: tuple[Scop, ...] = module.read(retyped(text, notation.is_code), options)
    except RecursionError:
        # Each kind of nesting has its limit, but several kinds at once add up.
        raise LimitError("it nests too deep to be read", Location(text.name)) from None
    return tuple(
        replace(scop, origin=scop.origin._replace(as_given=given)) if scop.origin else scop
        for scop in scops
    )


def _has_function(text: Text, name: str) -> bool:
    """Whether the text defines the function, though macros may hide its loops and its type."""
    definition = rf"\b{re.escape(name)}\s*+\([^{{;]{{0,2000}}+(?<=[)\s])\{{"
    return re.search(definition, text.content) is not None


def write(kernel: Kernel, schedule: Schedule, notation: str) -> str:
    """The kernel's statements under `schedule`."""
    if notation not in WRITABLE:
        raise InputError(f"cannot write {notation!r}; choose from {', '.join(WRITABLE)}")
    module = next(n.module for n in NOTATIONS if n.name == notation)
    written: str = import_module(f"recover.formats.{module}").write(kernel, schedule)
    return written
