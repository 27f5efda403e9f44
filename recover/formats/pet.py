"""The YAML that pet prints: a schedule tree in a string, and each statement as an expression."""

from collections.abc import Iterator
from dataclasses import replace

import yaml

from recover.formats.effects import arrays_of, assumed_of
from recover.formats.isl import syntax
from recover.formats.isl.entries import points
from recover.formats.isl.trees import read_tree
from recover.poly.flat import FlatStatement
from recover.poly.scop.kernel import Access, Computation
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.reading import Scop, blame
from recover.support.errors import InputError, Location, Span, Text


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    try:
        documents = list(yaml.compose_all(text.content, yaml.BaseLoader))
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        place = text.locate(mark.index) if mark else Location(text.name)
        raise InputError(
            f"this looks like pet's output, but is not YAML: {problem}", place
        ) from None
    # Strings are read where they stand, so that errors have a place. YAML doubles their primes.
    reader = _Reader(Text(text.name, text.content.replace("''", "' ")))
    return tuple(map(reader.scop, documents))


def _field(node: yaml.Node | None, key: str) -> yaml.Node | None:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((value for name, value in pairs if name.value == key), None)


def _word(node: yaml.Node | None, key: str) -> object:
    return found.value if isinstance(found := _field(node, key), yaml.ScalarNode) else None


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else []


class _Reader:
    def __init__(self, text: Text) -> None:
        self._text = text
        self._ranks: dict[str, int] = {}

    def scop(self, document: yaml.Node) -> Scop:
        scop = read_tree(self._text, self._span(document, "schedule").start)[0]
        with blame(span := self._span(document, "context")):
            context = scop.context & points(syntax.whole(span)[1], 0)
        try:
            computations = self._computations(document, scop.stages[0].flat.statements)
        except InputError as error:
            note = f"{error.location}: left out all accesses: {error.cause}"
            scop, computations = replace(scop, notes=(*scop.notes, note)), ()
        return replace(
            scop,
            computations=computations,
            arrays=arrays_of(computations),
            context=context,
            assumptions=assumed_of(computations, context),
        )

    def _computations(
        self, document: yaml.Node, statements: tuple[FlatStatement, ...]
    ) -> tuple[Computation, ...]:
        self._ranks = dict(map(self._rank, _items(_field(document, "arrays"))))
        found: dict[str, Computation] = {}
        by_name = {statement.name: statement for statement in statements}
        for description in _items(_field(document, "statements")):
            if _field(description, "arguments"):
                raise self._error(description, "whether this statement runs depends on data")
            for entry in syntax.whole(self._span(description, "domain"))[1][:1]:
                if statement := by_name.get(entry.name):
                    accesses = self._accesses(_field(description, "body"), statement, set())
                    found[entry.name] = Computation(entry.name, tuple(accesses))
        if found and (missing := next((name for name in by_name if name not in found), None)):
            raise self._error(document, f"{missing} is not among the statements")
        return tuple(found[name] for name in by_name) if found else ()

    def _rank(self, array: yaml.Node) -> tuple[str, int]:
        if _word(array, "element_is_record") == "1":
            raise self._error(array, "this is a struct")
        entries = syntax.whole(self._span(array, "extent"))[1]
        return (entries[0].name, len(entries[0].iterators)) if entries else ("", 0)

    def _accesses(
        self, node: yaml.Node | None, statement: FlatStatement, seen: set[int]
    ) -> Iterator[Access]:
        """Of any tree of expressions. A write may be under a condition, so none is certain."""
        if node is None or isinstance(node, yaml.ScalarNode) or id(node) in seen:
            return
        seen.add(id(node))
        if _word(node, "type") == "access" and _word(node, "kill") != "1":
            yield from self._access(node, statement)
        for child in _items(node) or (value for _, value in node.value):
            yield from self._accesses(child, statement, seen)

    def _access(self, node: yaml.Node, statement: FlatStatement) -> Iterator[Access]:
        if _field(node, "arguments"):
            raise self._error(node, "this subscript depends on data")
        for kind in (kind for kind in ("read", "write") if _word(node, kind) == "1"):
            relation = f"may_{kind}" if _field(node, f"may_{kind}") else "index"
            span = self._span(node, relation)
            # An index without a name is the value of an iterator or of a parameter.
            for entry in (entry for entry in syntax.whole(span)[1] if entry.target):
                if entry.target not in self._ranks:
                    raise self._error(node, f"{entry.target} is not a plain array")
                for access in entry.accesses(statement, kind == "write"):
                    rest = (None,) * (self._ranks[entry.target] - len(access.subscripts))
                    yield replace(access, subscripts=access.subscripts + rest, is_certain=False)

    def _span(self, node: yaml.Node, key: str) -> Span:
        value = _field(node, key)
        if not isinstance(value, yaml.ScalarNode) or value.style != "'":
            raise self._error(node, f"expected pet's '{key}:', with a value in single quotes")
        return Span(self._text, value.start_mark.index + 1, value.end_mark.index - 1)

    def _error(self, node: yaml.Node, cause: str) -> InputError:
        return self._text.error(cause, node.start_mark.index)
