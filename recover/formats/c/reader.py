"""From a C file to its SCoPs."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count

from recover.codegen.c_tokens import names_in
from recover.formats.c import regions, spelling
from recover.formats.c.affine import Affine
from recover.formats.c.bodies import BodyReader, Effects, Variables
from recover.formats.c.declarations import Declarations, Variable
from recover.formats.c.nest import Nest
from recover.formats.c.preprocessor import Unit, preprocess, reached_names
from recover.formats.c.regions import Function, Region
from recover.formats.c.scope import Names, NeedsValueError, Scope, assigned_names
from recover.formats.c.syntax import Node, Syntax, spelled
from recover.formats.scop import ReadOptions, Scop, Stage, check_statement_count
from recover.model.errors import InputError, LimitError, Location, Span, Text
from recover.model.flat import FlatSchedule, FlatStatement, Piece
from recover.model.kernel import Array, Computation, Origin, Surroundings
from recover.model.row import Row


def read(text: Text, options: ReadOptions) -> tuple[Scop, ...]:
    try:
        return _named(text, _scops(text, options))
    except RecursionError:
        raise LimitError("its C nests too deeply to be read", Location(text.name)) from None


def _scops(text: Text, options: ReadOptions) -> list[Scop]:
    unit = preprocess(text, options)
    outline = regions.outline(unit)
    chosen = regions.chosen_regions(unit, outline, options.function)
    sizes = [_numeric_macros(unit, region) for region in chosen]
    are_named = False
    if any(sizes):
        spans = [spelling.span_of(unit, region) for region in chosen]
        kept = [(*span, macros) for span, macros in zip(spans, sizes, strict=True) if span]
        with suppress(InputError):  # A macro that is pasted to other text has to stay a number.
            unit, are_named = preprocess(text, options, kept), True
        outline = regions.outline(unit)
        chosen = regions.chosen_regions(unit, outline, options.function)
    return [
        _RegionReader(unit, region, outline.functions, macros).scop(
            set(() if are_named else macros)
        )
        for region, macros in zip(chosen, sizes, strict=False)
    ]


def _numeric_macros(unit: Unit, region: Region) -> dict[str, int]:
    """The macros such as `#define N 100` that a region uses, and does not itself define."""
    span = spelling.span_of(unit, region)
    written = unit.text.content[slice(*span)] if span else ""
    macros = unit.macros_at(region.tokens.start - 1)
    used = names_in(written) | reached_names(written, macros)
    used -= {
        name for at, name, _ in unit.definitions if region.tokens.start <= at <= region.tokens.stop
    }
    numbers = {name: macros[name].number for name in sorted(used & macros.keys())}
    return {name: number for name, number in numbers.items() if number is not None}


def _named(text: Text, scops: list[Scop]) -> tuple[Scop, ...]:
    """A file's only SCoP goes by the file's name, and several by those of their functions."""
    names = [scop.name for scop in scops]
    if len(scops) == 1 and not text.name.startswith("<"):
        return (replace(scops[0], name=""),)
    return tuple(
        replace(scop, name=f"{scop.name} #{names[:k].count(scop.name) + 1}".strip())
        if names.count(scop.name) > 1
        else scop
        for k, scop in enumerate(scops)
    )


class _RegionReader:
    def __init__(
        self, unit: Unit, region: Region, functions: list[Function], macros: Mapping[str, int]
    ) -> None:
        self.unit, self.region = unit, region
        self.syntax = Syntax(unit)
        self.declarations = Declarations(self.syntax, region, functions, macros)
        self.macros = unit.macros_at(region.tokens.start - 1)
        self.line_starts = [m.end() for m in re.finditer(r"(?m)^[ \t]*", unit.text.content)]
        self.nodes = self.syntax.parse(region.tokens)

    def scop(self, folded: set[str]) -> Scop:
        """`folded` has the named constants that are known not to be parameters."""
        if self.region.is_whole_body and self.nodes[1:]:
            cause = "only the first statement of this region is under the loop or test before it"
            raise self.syntax.error(f"{cause}; add braces", self.nodes[1])
        while True:
            try:
                return self._scop(Names(self.declarations, assigned_names(self.nodes), set(folded)))
            except NeedsValueError as need:
                folded |= need.names

    def _scop(self, names: Names) -> Scop:
        scope, nest, places = Scope(names), Nest(), count()
        for node in self.nodes:
            nest.add(node, scope, (), places)
        if not nest.statements:
            raise self.unit.error(
                "there is no statement in this region", self.region.tokens.start - 1
            )
        check_statement_count(len(nest.statements), self._span(nest.statements[0].node))
        while True:  # A subscript can show that what an earlier statement reads is a parameter.
            known = len(names.parameters)
            computations, arrays = self._computations(nest, scope)
            if len(names.parameters) == known:
                break
        statements = tuple(
            FlatStatement(
                computation.statement,
                placed.scope.iterators,
                (Piece(placed.vector),),
                placed.scope.domain,
                span=self._span(placed.node),
            )
            for placed, computation in zip(nest.statements, computations, strict=True)
        )
        stage = Stage("", FlatSchedule(tuple(names.parameters), statements))
        name = self.region.function.name if self.region.function else ""
        origin = self._origin(nest, scope, arrays)
        return Scop(name, (stage,), False, computations, arrays, names.context(), origin)

    def _span(self, node: Node) -> Span:
        line = self.unit.tokens[self.syntax.position(node)].line
        return Span(self.unit.text, self.line_starts[min(line, len(self.line_starts)) - 1])

    def _computations(
        self, nest: Nest, scope: Scope
    ) -> tuple[tuple[Computation, ...], tuple[Array, ...]]:
        variables: Variables = {}
        computations = []
        for number, placed in enumerate(nest.statements, 1):
            effects = Effects(variables=variables)
            with scope.blaming(placed.node):
                body = BodyReader(placed.scope, effects).statement(placed.node)
            is_typed = all(variables[access.array][0] for access in effects.accesses)
            text = spelling.statement_text(self.syntax, placed, self.macros)
            accesses = tuple(effects.accesses)
            computations.append(
                Computation(f"S{number}", accesses, body if is_typed else None, text)
            )
        _check_variables(variables, nest, scope)
        arrays = (self._array(name, *found[:2], scope) for name, found in variables.items())
        return tuple(computations), tuple(arrays)

    def _array(self, name: str, variable: Variable | None, rank: int, scope: Scope) -> Array:
        if variable is None:
            return Array(name, None, (None,) * rank)
        return Array(name, variable.type, tuple(_extent(e, scope) for e in variable.extents))

    def _origin(self, nest: Nest, scope: Scope, arrays: tuple[Array, ...]) -> Origin:
        names, region = scope.names, self.region
        function = region.function
        nearby = range(function.head.start, function.body.stop) if function else region.tokens
        words = {self.unit.tokens[k].text for k in nearby} | self.macros.keys()
        counters = nest.counters - names.parameters.keys() - {array.name for array in arrays}
        surroundings = Surroundings(
            tuple((name, v.type or "int") for name, v in names.parameters.items()),
            tuple(
                (f"S{number}", tuple(p.scope.local[i].type or "int" for i in p.scope.iterators))
                for number, p in enumerate(nest.statements, 1)
            ),
            tuple((name, v.value) for name, v in names.parameters.items() if v.value is not None),
            tuple((n, v) for n, v in self.declarations.macros.items() if n in names.folded),
            tuple(_declaration(n, v) for n, v in nest.declared.items() if n in scope.local),
            tuple(_declaration(n, v) for n, v in nest.declared.items() if n not in scope.local),
            frozenset(filter(str.isidentifier, words)) - counters,
            region.is_whole_body,
            spelling.obstacle(self.unit, region, nest.outer_counters),
        )
        start, end = spelling.span_of(self.unit, region) or (0, 0)
        return Origin("c", self.unit.text, start, end, surroundings)


def _check_variables(variables: Variables, nest: Nest, scope: Scope) -> None:
    users: dict[str, str] = {}
    for name, (variable, _, node) in variables.items():
        if name in (nest.outer_counters if variable else nest.counters):
            raise scope.error(f"the counter {name} is used outside its loop", node)
        for memory in sorted({name, *(variable.points_into if variable else ())}):
            if (other := users.setdefault(memory, name)) != name:
                raise scope.error(f"{name} and {other} point into one array; use one name", node)


def _declaration(name: str, variable: Variable) -> str:
    return f"{variable.type} {name}{''.join(f'[{spelled(e)}]' for e in variable.extents)};"


def _extent(node: Node | None, scope: Scope) -> Row | None:
    """An extent in terms of the region's own parameters, if it can be put so."""
    names = scope.names
    trial = Names(names.declarations, names.assigned, set(), dict(names.parameters))
    with suppress(InputError, NeedsValueError):
        value = (
            Affine(replace(scope, names=trial), "the extent", node).value(node) if node else None
        )
        if isinstance(value, Row) and trial.parameters == names.parameters:
            return value
    return None
