"""The user's C file with new loops in the place of its region."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from recover.analysis.packing.rewriting import Buffer
from recover.codegen.c.layout import index_type, statement_lines, wrapped
from recover.codegen.c.loop_writer import (
    Decoration,
    LoopWriter,
    StatementWriter,
    balancing_clauses,
    fresh_name,
    helper_definitions,
)
from recover.codegen.c.nest_writer import Moved, NestWriter
from recover.codegen.c.packs import with_texts
from recover.codegen.c.printer import HELPERS, Code, Printer, cast
from recover.codegen.c.scalar_replacement import ScalarReplacement
from recover.codegen.c.standalone import function_for
from recover.codegen.c.versioning import Versioning
from recover.codegen.loops.full_tiles import with_full_tiles
from recover.codegen.loops.nodes import For
from recover.codegen.loops.packed import computation_of, has_packs, packed_loops
from recover.codegen.loops.unrolled import straightened
from recover.frontends.c.splice.declarations import without_declarations
from recover.frontends.c.tokens import comments_in, names_in, one_line
from recover.poly.schedule import Schedule, Statement
from recover.poly.scop import c_types
from recover.poly.scop.assumptions import of_values
from recover.poly.scop.body import Index, nodes_of
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.origin import Origin
from recover.poly.scop.splice import Declaration
from recover.support.cleaning import LINE_END, AsGiven
from recover.support.errors import InputError


class Style(NamedTuple):
    """Fast loops have straight-line bodies and scalar replacement, and balance uneven work."""

    is_fast: bool = False
    tests_overlap: bool = True


class Replacement(NamedTuple):
    """The text for a span of the cleaned file."""

    start: int
    end: int
    text: str


PLAIN = Style()


def write(kernel: Kernel, schedule: Schedule, style: Style = PLAIN) -> str:
    """The kernel's own file with its region replaced or, if that was not C, a function."""
    if kernel.origin is not None and kernel.origin.notation == "c":
        return spliced(kernel.origin, [replacement(kernel, kernel.origin, schedule, style)])
    return function_for(kernel.for_any_size(), schedule)


def check_replaceable(kernel: Kernel, origin: Origin, style: Style) -> None:
    """Refuse a region that no loops could replace."""
    in_any_order = origin._replace(splice=origin.splice._replace(order=None))
    replacement(kernel, in_any_order, kernel.schedule, style._replace(is_fast=False))


def spliced(origin: Origin, replacements: Iterable[Replacement]) -> str:
    """The file as it was saved, but for some of its regions."""
    given, done = AsGiven(origin.text, origin.as_given), 0
    pieces: list[str] = []
    for start, end, text in sorted(replacements):
        pieces += given[done:start], LINE_END.sub(given.line_end, text)
        done = end
    return "".join(pieces) + given[done:]


def replacement(kernel: Kernel, origin: Origin, schedule: Schedule, style: Style) -> Replacement:
    splice, content = origin.splice, origin.text.content
    if obstacle := splice.obstacle or kernel.thread_doubt(schedule):
        raise InputError(f"cannot replace the region: {obstacle.cause}", obstacle.location)
    if new := [name for name in schedule.parameters if name not in dict(splice.parameter_types)]:
        raise InputError(f"the schedule uses {new[0]}, which is no parameter of the C kernel")
    # Directives go outside the pragmas, so that the result can be transformed in its turn.
    given, start, end = AsGiven(origin.text, origin.as_given), origin.start, origin.end or 0
    opening = re.search(r"[ \t]*#\s*pragma\s+scop\b.*\Z", content[:start])
    closing = re.compile(r"#.*").match(content, end)
    pragmas = None
    if opening and closing:
        pragmas = (
            given[opening.start() : start],
            _margin_before(content, end) + given[end : closing.end()],
        )
        start, end = opening.start(), closing.end()
    region = _Region(kernel, origin, given, schedule, style)
    lines = [""] * (pragmas is None) + region.lines(pragmas)
    lines += [""] * bool(content[end:].partition("\n")[0].strip())
    return Replacement(start, end, "\n".join(lines))


def _comments(origin: Origin, given: AsGiven) -> dict[str, list[str]]:
    """Each goes with the first statement from its line on, and the last ones with the name ""."""
    found: dict[str, list[str]] = {}
    for comment in comments_in(origin.text.content):
        if origin.start <= comment.start() < (origin.end or 0):
            line = origin.text.locate(comment.start()).line
            owner = next((name for name, own in origin.lines if own >= line), "")
            found.setdefault(owner, []).append(_closed(given[comment.start() : comment.end()]))
    return found


def _closed(text: str) -> str:
    """A last backslash would splice the next line into a comment, so it gets an empty one."""
    return text.rstrip() + "\n" if text.rstrip().endswith("\\") else text


def _printer_in_long(
    spelled: Mapping[str, Code], types: Mapping[str, str], helpers: Mapping[str, str]
) -> Printer:
    """Narrow sizes are widened in arithmetic, and unsigned ones in comparisons too."""
    casts: dict[int | str, Code] = {
        name: cast("long", spelled[name])
        for name, type_ in types.items()
        if type_ not in ("long", "long long")
    }
    variables: dict[int | str, Code] = {
        name: casts[name] if c_types.is_unsigned(c_types.promoted(type_)) else spelled[name]
        for name, type_ in types.items()
    }
    return Printer(variables, helpers, casts)


def _margin_before(content: str, offset: int | None) -> str:
    line = content[:offset].rpartition("\n")[2]
    return "" if line.strip() else line


def _indentation(region: str) -> tuple[str, str]:
    """The margin of the old loops, and what they add to it at each level."""
    margins = re.findall(r"(?m)^([ \t]*)[^\s#]", region.partition("\n")[2]) or ["  "]
    deeper = (m.removeprefix(margins[0]) for m in margins if m.startswith(margins[0]))
    return margins[0], next(filter(None, deeper), "  ")


class _Region:
    def __init__(
        self, kernel: Kernel, origin: Origin, given: AsGiven, schedule: Schedule, style: Style
    ) -> None:
        # No context: the new loops then hold wherever the old ones did, whatever was assumed.
        self.splice, types = origin.splice, dict(origin.splice.parameter_types)
        in_file = names_in(origin.text.content) | self.splice.taken_names
        spelled = {name: Code(dict(self.splice.spellings).get(name, name)) for name in types}
        nodes = packed_loops(kernel, schedule, separates=style.is_fast, taken=in_file)
        nodes = with_texts(nodes, spelled) if has_packs(schedule) else nodes
        self.nest = NestWriter(
            kernel, schedule, nodes, self._declaration, _plain_name, in_file, _element_type
        )
        self.scalars = None
        if style.is_fast:
            self.nest.nodes = straightened(with_full_tiles(self.nest.nodes))
            self.scalars = ScalarReplacement(
                kernel, self._in_instance, self._lines, self.nest.pinned, in_file
            )
        self.original = LINE_END.sub("\n", given[origin.start : origin.end])
        self.margin, self.indent = _indentation(self.original)
        self.versioning = Versioning(
            kernel,
            origin,
            schedule,
            self.nest.nodes,
            tests_overlap=style.tests_overlap,
            moves_accesses=style.is_fast or has_packs(schedule),
        )
        self.comments = _comments(origin, given)
        self.computations = {c.statement: c for c in kernel.computations}
        self.iterator_types = dict(self.splice.iterator_types)
        counters = (type_ for each in self.iterator_types.values() for type_ in each)
        old_types = [*(types[name] for name in schedule.parameters), *counters]
        self.index_type = index_type(self.nest.nodes, self.versioning.sizes, old_types)
        helpers = {name: fresh_name(name, in_file) for name in HELPERS}
        wide = _printer_in_long(spelled, types, helpers)
        self.printer = wide if self.index_type == "long" else replace(wide, widened={})
        self.test = self.versioning.test(wide, spelled)

    def lines(self, pragmas: tuple[str, str] | None) -> list[str]:
        splice, test, storage = self.splice, self.test, self.nest.storage
        kept = [str(d) for d in splice.declared_within if not storage.is_replaced(d.name)]
        unused = (d.name for d in (*splice.declared, *splice.declared_before))
        body = [*kept, *(f"(void){name};" for name in unused if storage.is_replaced(name))]
        body += self.nest.lines(self._statement, self._writer, self._finished)
        body += (comment for left in self.comments.values() for comment in left)
        if kept or splice.needs_braces or self.nest.needs_block:
            body = ["{", *(self.indent + line for line in body), "}"]
        margin = self.margin + self.indent * bool(test)
        declared = [self.margin + str(each) for each in splice.declared]
        lines = wrapped(margin + line for line in body)
        if not test:
            lines[:0] = declared
        lines = [pragmas[0], *lines, pragmas[1]] if pragmas else lines
        lines += wrapped(margin + line for line in splice.exits)
        if test:
            head = wrapped([f"{self.margin}if ({test}) {{"])
            lines = [*declared, *head, *lines, f"{self.margin}}} else {{", self._old_loops()]
            lines.append(self.margin + "}")
        if splice.needs_braces and (test or splice.exits):
            lines = [self.margin + "{", *lines, self.margin + "}"]
        used = [self.printer.helpers[name] for name in HELPERS if name in self.printer.used_helpers]
        undefinitions = (f"#undef {name}" for name in used)
        return [*self._errors(), *helper_definitions(self.printer), *lines, *undefinitions]

    def _old_loops(self) -> str:
        text = without_declarations(self.original, [d.name for d in self.splice.declared])
        if text is None:
            raise InputError(
                f"cannot replace the region: the new loops hold only if {self.test}, and code after"
                f" it uses what it declares; move '{self.splice.declared[0]}' above it"
            )
        text = re.sub(r"\A\s*\n", "", text).rstrip()
        # A line that continues another is part of it, and gets no margin.
        return _closed(re.sub(r"(?m)^(?=.*\S)(?<!\\\n)", self.indent, text))

    def _declaration(self, name: str) -> Declaration:
        splice = self.splice
        for found in (*splice.declared, *splice.declared_within, *splice.declared_before):
            if found.name == name and found.type and all(found.extents):
                return found
        raise InputError(f"the new loops need copies of {name}, whose type or size is unknown")

    def _writer(self, statement: StatementWriter) -> LoopWriter:
        taken = self.splice.taken_names | set(self.printer.helpers.values())
        return LoopWriter(self.printer, statement, self.index_type, taken, True, self.indent)

    def _errors(self) -> Iterator[str]:
        if macros := self.versioning.macros:
            tests = (
                f"{n} != {v}" if isinstance(v, int) else f"({n}) != ({v})"
                for n, v in macros.items()
            )
            yield f"#if {' || '.join(tests)}"
            values = ", ".join(map(str, of_values(macros.items())))
            yield f'#error "these loops were made for {values}"'
            yield "#endif"

    def _finished(self, loop: For, writer: LoopWriter, decoration: Decoration) -> Decoration:
        if self.scalars is None:
            return decoration
        decoration = decoration._replace(clauses=(*decoration.clauses, *balancing_clauses(loop)))
        return self.scalars.applied(loop, writer, decoration)

    def _statement(
        self, statement: Statement, iterators: Sequence[Code], moved: Moved
    ) -> list[str]:
        text = computation_of(statement, self.computations).text or ""
        return self._lines(self._instance(text, statement, iterators, moved), statement)

    def _lines(self, line: str, statement: Statement) -> list[str]:
        lines = statement_lines(line, self.indent)
        return [*self.comments.pop(statement.whole, ()), *self.nest.guarded(statement, lines)]

    def _in_instance(self, text: str, statement: Statement, values: Sequence[Code]) -> str:
        return self._instance(text, statement, *self.nest.storage.split(statement, values))

    def _instance(
        self, text: str, statement: Statement, iterators: Sequence[Code], moved: Moved
    ) -> str:
        computation = computation_of(statement, self.computations)
        # In arithmetic, unlike in a subscript, the type of a counter can change the result.
        nodes = (node for part in computation.body or () for node in nodes_of(part))
        rows = (node.row for node in nodes if isinstance(node, Index) and node.row.varies)
        as_values = {atom for row in rows for atom in row.atoms()}
        types = self.iterator_types.get(statement.whole, ())
        values = {
            name: (self._typed(code, types[k]) if k in as_values else code).as_sum()
            for k, (name, code) in enumerate(zip(statement.iterators, iterators, strict=True))
        }
        plain = dict(zip(statement.iterators, map(Code.as_sum, iterators), strict=True))
        line = one_line(text, values | {old: moved[old][0] for old in moved}, plain)
        for name, subscripts in moved.values():
            line = re.sub(rf"\b{name}\b", name + subscripts, line)
        return line

    def _typed(self, code: Code, type_: str) -> Code:
        is_counter = code.text.isidentifier() and code.text not in self.printer.variables
        has_type = type_ == self.index_type and (is_counter or type_ == "int")
        return code if has_type else cast(type_, code)


def _element_type(buffer: Buffer) -> str:
    if buffer.element is None:
        raise InputError(f"cannot pack {buffer.array}: the type of its elements is unknown")
    return buffer.element


def _plain_name(scalar: str) -> str | None:
    return scalar if scalar.isidentifier() else None
