"""From a C file to its SCoPs."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count

from recover.formats.c import regions, spelling
from recover.formats.c.affine import Affine
from recover.formats.c.bodies import BodyReader, Uses, Variables
from recover.formats.c.declarations import Declarations, Variable
from recover.formats.c.nest import Nest
from recover.formats.c.preprocessor import Unit, preprocess, reached_names, with_names_kept
from recover.formats.c.regions import Function, Region
from recover.formats.c.scope import Names, NeedsValueError, Scope, assigned_names
from recover.formats.c.setting import Setting
from recover.formats.c.syntax import Node, Syntax
from recover.formats.c.tokens import names_in
from recover.model.body import certain_stores
from recover.model.domain import EVERYWHERE
from recover.model.errors import InputError, LimitError, Location, Span, Text
from recover.model.flat import FlatSchedule, FlatStatement, Piece
from recover.model.kernel import Array, Computation
from recover.model.row import Row
from recover.model.scop import ReadOptions, Scop, Stage, check_statement_count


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
            unit, are_named = with_names_kept(unit, options, kept), True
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
            count_before = len(names.parameters)
            computations, variables = self._computations(nest, scope)
            if len(names.parameters) == count_before:
                break
        if names.assumed != EVERYWHERE and not scope.can_meet(names.context() & names.assumed):
            cause = f"a bound or a counter wraps around unless {names.assumed.text(())}"
            raise self.unit.error(f"{cause}, which is not so", self.region.tokens.start)
        setting = Setting(self.region, nest, scope, computations, variables)
        statements = tuple(
            FlatStatement(
                placed.name,
                placed.scope.iterators,
                (Piece(placed.vector, marks=setting.pragmas.marks_of(placed)),),
                placed.scope.domain,
                span=self._span(placed.node),
            )
            for placed in nest.statements
        )
        return Scop(
            self.region.function.name if self.region.function else "",
            (Stage("", FlatSchedule(tuple(names.parameters), statements)),),
            computations=computations,
            arrays=tuple(_array(name, *found[:2], scope) for name, found in variables.items()),
            context=names.context(),
            origin=setting.origin(),
            assumptions=setting.assumptions(),
            doubts=tuple(setting.pragmas.doubts),
        )

    def _span(self, node: Node) -> Span:
        line = self.unit.tokens[self.syntax.position(node)].line
        return Span(self.unit.text, self.line_starts[min(line, len(self.line_starts)) - 1])

    def _computations(self, nest: Nest, scope: Scope) -> tuple[tuple[Computation, ...], Variables]:
        variables: Variables = {}
        computations = []
        for placed in nest.statements:
            uses = Uses(variables=variables)
            with scope.blaming(placed.node):
                body = BodyReader(placed.scope, uses).statement(placed.node)
            is_typed = all(variables[access.array][0] for access in uses.accesses)
            text = spelling.statement_text(self.syntax, placed, self.macros)
            sure = {(e.array, e.rows) for part in body for e in certain_stores(part)}
            accesses = tuple(
                replace(a, is_certain=not a.is_write or (a.array, a.subscripts) in sure)
                for a in uses.accesses
            )
            typed, sketch = (body, None) if is_typed else (None, body)
            computations.append(Computation(placed.name, accesses, typed, text, sketch))
        return tuple(computations), variables


def _array(name: str, variable: Variable | None, rank: int, scope: Scope) -> Array:
    if variable is None:
        return Array(name, None, (None,) * rank)
    return Array(name, variable.type, tuple(_extent(e, scope) for e in variable.extents))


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
