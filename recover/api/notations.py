"""The table of notations. A module is imported only once a file turns out to need it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from typing import NamedTuple

from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.reading import Scop
from recover.support.cleaning import cleaned, retyped, untitled_code
from recover.support.errors import InputError, LimitError, Location, Text


class Notation(NamedTuple):
    name: str
    signature: str
    """A pattern that files of this notation hold, and files of later notations do not."""
    reader: str
    """The module with `read(text, options) -> tuple[Scop, ...]`."""
    writer: str = ""
    """The module with `write(kernel, schedule) -> str`, if there is one."""
    is_code: bool = False
    has_marks: bool = False


_LINE = r"^[^\S\n]*+"
_C = (
    rf"{_LINE}(?:#[^\S\n]*+(?:pragma\s++scop|include\s*+[<\"])|(?:static|void|typedef)\s)"
    r"|for\s*+\([^;]{0,200}+;[^;]{0,200}+;"
)
_MLIR = r"(?:func\.func|affine\.for|transform\.(?:named_)?sequence)\b"
_OPENSCOP = rf"{_LINE}<OpenScop>"
_TREE = r'domain"?[^\S\n]*+:\s*+"|^Calculated schedule:'
_PET = r"^start: \d++\s++end: \d|^schedule: '\{ domain:"
_CLOOG = (
    r"\A\s*+[cCfF]\w*+[^\S\n]*+\n\s*+"
    r"(?:\d++(?:[^\S\n]++\d++)*+[^\S\n]*+\n|(?:\[[\w, ]*+\] -> )?\{ ?(?:\[ ?\]|:))"
)
_PYTHON = rf"{_LINE}(?:(?:from|import)[^\S\n]++pydsl\b|def[^\S\n]++\w++[(\[])"
PYDSL = Notation("pydsl", _PYTHON, "dialects.pydsl.reader", is_code=True)
NOTATIONS = (
    PYDSL,
    Notation("openscop", _OPENSCOP, "formats.openscop.reader", "formats.openscop.writer"),
    Notation("graphite", rf"{_LINE}(?:\[scheduler\] |;; Function )", "formats.graphite"),
    Notation("pluto", rf"{_LINE}T\(S\w*+\):|^\[[pP]luto\] ", "formats.pluto_log"),
    Notation("mlir", _MLIR, "dialects.modules", "codegen.mlir.writer",
             is_code=True, has_marks=True),
    Notation("jscop", r'"statements"\s*+:', "formats.jscop", "formats.jscop"),
    Notation("pet", _PET, "formats.pet"),
    Notation("cloog", _CLOOG, "formats.cloog"),
    Notation("isl-tree", _TREE, "formats.isl.trees", "formats.isl.trees"),
    Notation("c", _C, "frontends.c.reader", "codegen.c.writer", is_code=True, has_marks=True),
    Notation("isl", r"(?<![_^])\{", "formats.isl.maps", "formats.isl.maps"),
    Notation("text", r"", "formats.plain", "formats.plain", has_marks=True),
)  # fmt: skip
_WITHOUT_SCHEDULE = {
    r"^(?:validity|proximity|coincidence|condition|conditional_validity)[^\S\n]*+:\s*+[\"\[{]"
    r"|^domain:[^\S\n]*+[\[{]": (
        "these are isl's schedule constraints, which hold no schedule; isl_schedule computes one"
    ),
    r"^sink[^\S\n]*+:\s*+[\"\[{]": (
        "this is the input of isl_flow; give the value of its 'schedule' or 'schedule_map' alone"
    ),
    r"^(?:; ModuleID = |target triple = \"|define [^\n@]*+@[\w.]++\()": (
        "this is LLVM IR, which holds no schedule;"
        " 'recover diff FILE.c --compiler clang' asks Polly for one"
    ),
}
WRITABLE = tuple(notation.name for notation in NOTATIONS if notation.writer)
WITH_MARKS = tuple(notation.name for notation in NOTATIONS if notation.has_marks)
_COMMENT = re.compile(r"#(?![^\S\n]*+(?:pragma|include))[^\n]*|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_COMMENT_OR_STRING = (
    r"(?:#|//)[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|(\"\"\"|''')(?s:\\.|(?!\1).)*+\1"
    r"|([\"'])(?:\\.|(?!\2).)*+\2?"
)


def detect(text: Text) -> Notation:
    """The notation of a cleaned text, whatever its comments and Python's strings mention."""
    python, first, *others = NOTATIONS
    if re.search(python.signature, text.content, re.MULTILINE) and re.search(
        python.signature, re.sub(_COMMENT_OR_STRING, "", text.content), re.MULTILINE
    ):
        return python
    if re.search(first.signature, text.content, re.MULTILINE):
        return first
    content = _COMMENT.sub("", text.content)
    return next(n for n in others if re.search(n.signature, content, re.MULTILINE))


def prepared(text: Text, options: ReadOptions) -> tuple[Notation, Text]:
    """The notation of a text, and the text as its reader takes it."""
    given, text = text, cleaned(text)
    if not text.content.strip():
        raise InputError("it is empty", Location(text.name))
    notation = detect(retyped(text))
    for signature, cause in () if notation.is_code else _WITHOUT_SCHEDULE.items():
        if found := re.search(signature, text.content, re.MULTILINE):
            raise text.error(cause, found.start())
    if notation.name in ("isl", "text") and (
        defines_function(text) or (options.function and _has_function(text, options.function))
    ):
        notation = next(n for n in NOTATIONS if n.name == "c")
    if notation.name == "text" and re.search(r"(?im)^[^\S\n]*+(?:end|implicit)", text.content):
        from recover.frontends.c.languages import refuse_other_languages

        refuse_other_languages(text)
    if notation is PYDSL:  # Its strings and comments are not C's, so its reader tidies it.
        return notation, given
    return notation, retyped(untitled_code(text) if notation.is_code else text, notation.is_code)


@contextmanager
def within_depth(text: Text) -> Iterator[None]:
    """Each kind of nesting has its limit, but several kinds at once add up."""
    try:
        yield
    except RecursionError:
        raise LimitError("it nests too deep to be read", Location(text.name)) from None


def read(given: Text, options: ReadOptions) -> tuple[Scop, ...]:
    """Every SCoP of a text in any notation."""
    notation, text = prepared(given, options)
    try:
        with within_depth(text):
            return from_file(import_module(f"recover.{notation.reader}").read(text, options), given)
    except InputError:
        if notation.name in ("isl", "text"):  # These take whatever has no other signature.
            from recover.frontends.c.languages import refuse_other_languages

            refuse_other_languages(text)
        raise


def from_file(scops: tuple[Scop, ...], given: Text) -> tuple[Scop, ...]:
    return tuple(
        replace(scop, origin=scop.origin._replace(as_given=given)) if scop.origin else scop
        for scop in scops
    )


def _has_function(text: Text, name: str) -> bool:
    """Whether the text defines the function, though macros may hide its loops and its type."""
    definition = rf"\b{re.escape(name)}\s*+\([^{{;]{{0,2000}}+(?<=[)\s])\{{"
    return re.search(definition, text.content) is not None


def defines_function(text: Text) -> bool:
    """Whether braces follow a head such as `void f(…)` at the top level."""
    if not re.search(r"\)\s*+\{", text.content):
        return False
    from recover.frontends.c.tokens import KEYWORDS, scan

    depth, last, head = 0, "", ""
    for word in (token[0] for token in scan(text.content) if token[0][0] != "#"):
        if not depth and word == "(":
            head = last
        is_head = not depth and head.isidentifier() and head not in KEYWORDS
        if is_head and (last, word) == (")", "{"):
            return True
        depth += (word in ("(", "{")) - (word in (")", "}"))
        last = word
    return False


def write(kernel: Kernel, schedule: Schedule, notation: str) -> str:
    """The kernel's statements under `schedule`."""
    if notation not in WRITABLE:
        raise InputError(f"cannot write {notation!r}; choose from {', '.join(WRITABLE)}")
    module = next(n.writer for n in NOTATIONS if n.name == notation)
    written: str = import_module(f"recover.{module}").write(kernel, schedule)
    return written
