"""Polly's JSCoP: JSON with a domain, a schedule and accesses for each statement."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeVar

from recover.analysis.relations import beyond
from recover.formats.effects import arrays_of, assumed_of
from recover.formats.isl import syntax
from recover.formats.isl.entries import IslEntry, points
from recover.formats.isl.maps import statement_pieces
from recover.formats.isl.text import context_text, entry_text, map_entries, padded, union_text
from recover.poly.domain import EVERYWHERE
from recover.poly.flat import FlatSchedule, FlatStatement
from recover.poly.row import Row
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Access, Array, Computation, Kernel
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.origin import Origin
from recover.poly.scop.reading import Scop, Stage, check_statement_count
from recover.support.errors import InputError, LimitError, Location, RecoverError, Span, Text
from recover.support.names import identifiers, is_identifier

T = TypeVar("T")

_OPENING = re.compile(r"^[^\S\n]*+\{", re.MULTILINE)
_COMMENT = re.compile(r"^[^\S\n]*+(?:#|//)[^\n]*", re.MULTILINE)
_KINDS: dict[type, str] = {str: "a string", list: "a list", dict: "an object"}
_C_TYPES = {
    "double": "double",
    "float": "float",
    "i8": "char",
    "i16": "short",
    "i32": "int",
    "i64": "long",
}


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    """Polly writes a file per SCoP; several in a row, as `cat` gives them, are read too."""
    text = Text(text.name, _COMMENT.sub("", text.content))
    opening = _OPENING.search(text.content)
    scops, at = [], opening.start() if opening else 0
    while sign := re.compile(r"\S").search(text.content, at):
        document, at = _json(text, sign.start())
        scops.append(_Reader(text, sign.start(), at).scop(document))
    return tuple(scops)


def _json(text: Text, start: int) -> tuple[Any, int]:
    try:
        return json.JSONDecoder(strict=False).raw_decode(text.content, start)
    except json.JSONDecodeError as error:
        cause = f"this is not JSON: {error.msg[0].lower()}{error.msg[1:].removesuffix(' at')}"
        raise text.error(cause, error.pos, error.pos + 1) from None
    except (RecursionError, ValueError):
        cause = "the JSON nests too deep or holds a number that is too long"
        raise LimitError(cause, Location(text.name)) from None


class _Reader:
    def __init__(self, text: Text, start: int, end: int) -> None:
        self._text, self._start, self._end = text, start, end
        self._parameters: dict[str, None] = {}
        # JSON parsers keep no positions, so look for each statement's schedule in the text.
        self._schedules = re.compile(r'"schedule"\s*:').finditer(text.content, start, end)
        self._span = Span(text, start)
        self._is_pollys = False
        self._domain_parameters: tuple[str, ...] = ()
        self._notes: dict[str, None] = {}

    def scop(self, document: Any) -> Scop:
        listed = self._field(document, "statements", list)
        check_statement_count(len(listed), self._span)
        with self._isl(self._field(document, "context", str, "{ : }")) as entries:
            context = points(entries, 0)
        name = self._field(document, "name", str, "")
        self._is_pollys = name.startswith("%")
        declared = {
            self._field(a, "name", str): a for a in self._field(document, "arrays", list, [])
        }
        statements: dict[str, FlatStatement] = {}
        computations = []
        for description in listed:
            statement = self._statement(description)
            if statement.name in statements:
                raise statement.error(f"{statement.name} is given twice")
            statements[statement.name] = statement
            computations.append(Computation(statement.name, self._accesses(description, statement)))
        arrays = [self._sized(array, declared.get(array.name)) for array in arrays_of(computations)]
        return Scop(
            "" if name.startswith("%") else name,
            (Stage("", FlatSchedule(tuple(self._parameters), tuple(statements.values()))),),
            computations=tuple(computations),
            arrays=tuple(arrays),
            context=context,
            origin=Origin("jscop", self._text, self._start, self._end),
            notes=tuple(self._notes),
            region=name.replace("%", "").replace("---", " => ") if name.startswith("%") else "",
            assumptions=assumed_of(computations, context),
        )

    def _statement(self, description: Any) -> FlatStatement:
        if key := next(self._schedules, None):
            self._span = Span(self._text, key.start())
        with self._isl(self._field(description, "domain", str), is_domain=True) as entries:
            if not entries or entries[0].outputs is not None or not entries[0].name:
                raise InputError("a domain is a set with the statement's name and its instances")
            name, iterators = entries[0].name, entries[0].iterators
            domain = points(_of(name, entries), len(iterators))
        if not (schedule := self._field(description, "schedule", str)):
            cause = f"{name} has no schedule; Polly leaves it out when it has added copy statements"
            raise InputError(cause, self._span.locate())
        with self._isl(schedule) as entries:
            pieces = statement_pieces(_of(name, entries), len(iterators), domain)
        pieces = tuple(replace(piece, guard=beyond(piece.guard, domain)) for piece in pieces)
        known = None if domain == EVERYWHERE else domain
        return FlatStatement(name, iterators, pieces, known, span=self._span)

    def _accesses(self, description: Any, statement: FlatStatement) -> tuple[Access, ...] | None:
        if description.get("accesses") is None:
            return None
        accesses: list[Access] = []
        for access in self._field(description, "accesses", list):
            if (kind := self._field(access, "kind", str)) not in ("read", "write"):
                raise InputError(
                    f"an access is a read or a write, not {kind!r}", self._span.locate()
                )
            with self._isl(self._field(access, "relation", str)) as entries:
                for entry in _of(statement.name, entries) if entries else ():
                    accesses += entry.accesses(statement, kind == "write")
        return tuple(accesses)

    def _sized(self, array: Array, declared: Any) -> Array:
        """The array with what its entry under "arrays" adds. Scalars have none."""
        sizes = self._field(declared, "sizes", list, [])
        if declared is None or len(sizes) != len(array.extents):
            return array
        element = _C_TYPES.get(self._field(declared, "type", str, ""))
        return Array(array.name, element, tuple(self._extent(str(size)) for size in sizes))

    def _extent(self, size: str) -> Row | None:
        """A size is `*`, a number, or an expression of LLVM's such as `%n`."""
        if re.fullmatch(r"[0-9]{1,18}", size):
            return Row.number(int(size))
        name = size.removeprefix("%")
        return Row.atom(name) if is_identifier(name) and name in self._parameters else None

    def _field(self, holder: Any, key: str, kind: type[T], default: T | None = None) -> T:
        value = holder.get(key) if isinstance(holder, dict) else None
        value = default if value is None else value
        if not isinstance(value, kind):
            raise InputError(f'expected "{key}" with {_KINDS[kind]} near here', self._span.locate())
        return value

    def _by_position(self, declared: Sequence[str]) -> dict[str, str]:
        """Polly's importer takes a string's parameters for the SCoP's, whatever their names."""
        pairs = zip(declared, self._domain_parameters if self._is_pollys else (), strict=False)
        if meant := {written: own for written, own in pairs if written != own}:
            self._notes[
                f"{self._text.name}: read [{', '.join(declared)}] as"
                f" [{', '.join(self._domain_parameters)}], since Polly binds parameters by position"
            ] = None
        return meant

    @contextmanager
    def _isl(self, string: str, is_domain: bool = False) -> Iterator[list[IslEntry]]:
        """The entries of a string. An error within is moved to the string's place in the file."""
        try:
            declared, entries = syntax.whole(Span(Text("", string), 0))
            if is_domain:
                self._domain_parameters = declared
            meant = self._by_position(declared)
            self._parameters.update(dict.fromkeys(meant.get(name, name) for name in declared))
            yield (
                [
                    entry.substitute({old: Row.atom(new) for old, new in meant.items()})
                    for entry in entries
                ]
                if meant
                else entries
            )
        except RecoverError as error:
            found = self._text.content.find(f'"{string}"', self._start, self._end)
            place = self._span.locate()
            if found >= 0:
                inner = error.location or Location("", 1, 1, len(string))
                place = self._text.locate(found + inner.column, found + inner.column + inner.width)
            raise type(error)(error.cause, place) from None


def _of(name: str, entries: list[IslEntry]) -> list[IslEntry]:
    if not entries:
        raise InputError(f"this says nothing of {name}")
    if stranger := next((entry for entry in entries if entry.name != name), None):
        raise stranger.error(f"expected {name}, the statement that this belongs to")
    return entries


def write(kernel: Kernel, schedule: Schedule) -> str:
    """Polly's importer goes by position and wants all else unchanged, so a source is reused."""
    statements = padded(schedule)
    origin = kernel.origin
    if origin is not None and origin.notation == "jscop":
        document, _ = _json(origin.text, origin.start)
        # The importer aborts on parametric sizes, and needs the key only to add arrays.
        document.pop("arrays", None)
        by_name = {statement.name: statement for statement in statements}
        for description in document["statements"]:
            declared, entries = syntax.whole(Span(Text("", description["domain"]), 0))
            parameters = tuple(dict.fromkeys((*declared, *schedule.parameters)))
            description["schedule"] = _schedule(by_name[entries[0].name], parameters)
    else:
        document = _document(kernel, statements, schedule.parameters)
    return json.dumps(document, indent=3) + "\n"


def _schedule(statement: FlatStatement, parameters: Sequence[str]) -> str:
    return union_text(parameters, map_entries([statement], parameters, with_domains=False))


def _document(kernel: Kernel, statements: list[FlatStatement], parameters: Sequence[str]) -> Any:
    accesses = {c.statement: c.accesses for c in kernel.computations}
    arrays = identifiers(access.array for found in accesses.values() for access in found or ())
    descriptions = []
    for s in statements:
        description: dict[str, Any] = {}
        if (own := accesses.get(s.name)) is not None:
            description["accesses"] = [
                {
                    "kind": "write" if a.is_write else "read",
                    "relation": union_text(
                        parameters,
                        [entry_text(s, parameters, a.guard, a.subscripts, arrays[a.array])],
                    ),
                }
                for a in own
            ]
        domain = union_text(parameters, [entry_text(s, parameters, s.domain or EVERYWHERE)])
        description.update(domain=domain, name=s.name, schedule=_schedule(s, parameters))
        descriptions.append(description)
    context = context_text(parameters, kernel.context)
    return {"context": context, "name": kernel.name, "statements": descriptions}
