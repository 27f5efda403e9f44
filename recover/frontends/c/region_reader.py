"""One region as a SCoP. It is read again each time that it shows how some name must be read."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import count

from pycparser import c_ast

from recover.frontends.c import derived, inlining, jumps, shadows, spelling, trees
from recover.frontends.c.arrays import Arrays
from recover.frontends.c.bodies import BodyReader
from recover.frontends.c.declarations import Declarations, Variable
from recover.frontends.c.finals import Finals, plain_counters
from recover.frontends.c.names import Choices, Names, RereadError, reread
from recover.frontends.c.nest import Nest, Placed, Point
from recover.frontends.c.outside import Outside
from recover.frontends.c.preprocessor import Unit
from recover.frontends.c.regions import Function, Region
from recover.frontends.c.scope import Scope
from recover.frontends.c.setting import Setting
from recover.frontends.c.syntax import Syntax
from recover.frontends.c.tokens import KEYWORDS
from recover.frontends.c.trees import Node, assigned_names, descendants, names_used
from recover.frontends.c.values import Values, as_declared
from recover.poly.domain import EVERYWHERE
from recover.poly.flat import FlatSchedule, FlatStatement, Piece
from recover.poly.scop.kernel import Computation
from recover.poly.scop.reading import Scop, Stage, check_statement_count
from recover.support.errors import Span
from recover.support.names import fresh


class RegionReader:
    def __init__(
        self, unit: Unit, region: Region, functions: list[Function], macros: Mapping[str, int]
    ) -> None:
        self._unit, self._region = unit, region
        self._syntax = Syntax(unit)
        self._declarations = Declarations(self._syntax, region, functions, macros)
        self._outside = Outside(self._declarations, region)
        self._macros = unit.macros_at(region.tokens.start - 1)
        nearby = range(f.head.start, f.body.stop) if (f := region.function) else region.tokens
        self._taken = {*self._syntax.words(nearby), *self._macros, *KEYWORDS}
        self._nodes, self._free = self._statements()
        self._plain = plain_counters(self._nodes)

    def _statements(self) -> tuple[list[Node], set[str]]:
        nodes, tokens = self._syntax.parse(self._region.tokens), self._region.tokens
        if not nodes:
            raise self._unit.error("there is no statement in this region", tokens.start - 1)
        if self._region.is_whole_body and nodes[1:]:
            cause = "only the first statement of this region is under the loop or test before it"
            raise self._syntax.error(f"{cause}; add braces", nodes[1])
        for node in nodes:
            self._syntax.make_room(node)
        if "( {" in " ".join(self._syntax.words(tokens)):
            nodes = [inlining.without_statement_expressions(n, self._declarations) for n in nodes]

        def new_name(name: str) -> str:
            self._taken.add(name := fresh(name, self._taken))
            return name

        free = shadows.free_names(nodes)
        nodes = shadows.without_shadows(nodes, free, self._declarations, new_name)
        return jumps.without_returns(nodes) if self._region.may_return else nodes, free

    def scop(self, folded: set[str]) -> Scop:
        """`folded` has the named constants that are known not to be parameters."""
        inner = [n for node in self._nodes for n in descendants(node)]
        declared = frozenset(n.name for n in inner if isinstance(n, c_ast.Decl))
        addressed = frozenset(self._addressed(inner))
        assigned = assigned_names(*self._nodes) | addressed
        pointers = {
            n
            for n in assigned & self._free
            if (v := self._declarations.variable(n)) and v.is_address
        }
        choices = Choices({*_indices(inner), *pointers}, folded=folded)
        anchor = next(node for node in inner if node.coord)
        while True:
            parts = {*assigned}, declared, choices, {*self._taken}, anchor, addressed
            scope = Scope(Names(self._declarations, self._outside, *parts))
            with suppress(RereadError), scope.blaming(anchor):
                return self._read(scope)

    def _addressed(self, inner: list[Node]) -> Iterator[str]:
        declarations = self._declarations
        own = {n.name: declarations.typed(n.type) for n in inner if isinstance(n, c_ast.Decl)}
        for name in set().union(*map(trees.names_addressed, self._nodes)):
            variable = own.get(name) or declarations.variable(name) or Variable("int")
            is_number = variable.type and not variable.extents and variable.value is None
            if is_number or variable.is_address:
                yield name

    def _read(self, scope: Scope) -> Scop:
        names, nest, region = scope.names, Nest(), self._region
        start = Point(scope, self._first_values(scope), (), count())
        for node in self._nodes:
            nest.add(node, start)
        if not nest.statements:
            raise self._unit.error("there is no statement in this region", region.tokens.start - 1)
        check_statement_count(len(nest.statements), self._span(nest.statements[0]))
        arrays = Arrays(scope)
        computations = self._settled(nest, arrays)
        self._check_choices(nest, arrays, computations)
        finals = Finals(nest, scope, start.values, self._plain)
        if names.assumed != EVERYWHERE and not scope.can_meet(names.context() & names.assumed):
            cause = f"these loops can be read only if {names.assumed.text(())}, which is not so"
            raise self._unit.error(cause, region.tokens.start)
        shapes = tuple(map(arrays.array, arrays.found.values()))
        setting = Setting(region, nest, scope, computations, arrays, finals)
        statements = tuple(
            FlatStatement(
                placed.name,
                placed.scope.iterators,
                (Piece(placed.vector, marks=setting.pragmas.marks_of(placed)),),
                placed.scope.domain,
                span=self._span(placed),
            )
            for placed in nest.statements
        )
        return Scop(
            region.function.name if region.function else "",
            (Stage("", FlatSchedule(tuple(setting.parameters), statements)),),
            computations=tuple(map(setting.pragmas.with_reassociation, computations)),
            arrays=shapes,
            context=setting.context(),
            origin=setting.origin(),
            notes=tuple(setting.notes()),
            assumptions=setting.assumptions(),
            doubts=tuple(setting.pragmas.doubts),
        )

    def _first_values(self, scope: Scope) -> Values:
        names, values = scope.names, Values()
        followed = filter(names.choices.follows, names.assigned & self._free)
        for name in sorted({*followed, *names.choices.expanded}):
            variable = scope.variable(name) or Variable("int")
            if variable.is_address or (variable.is_integer and name in names.assigned):
                values.declare(name, variable, c_ast.ID(name, names.anchor.coord))
                with names.attempt():
                    if name not in self._plain and (value := _defined(name, scope)):
                        values.set(name, value)
        return values

    def _span(self, placed: Placed) -> Span:
        line = self._unit.tokens[self._syntax.position(placed.position)].line
        return Span(self._unit.text, self._line_starts[min(line, len(self._line_starts)) - 1])

    @cached_property
    def _line_starts(self) -> list[int]:
        return [m.end() for m in re.finditer(r"(?m)^[ \t]*", self._unit.text.content)]

    def _settled(self, nest: Nest, arrays: Arrays) -> tuple[Computation, ...]:
        """A subscript can show that what an earlier statement reads is a parameter."""
        while True:
            arrays.start_reading()
            before = len(arrays.scope.names.parameters)
            computations = tuple(self._computation(placed, arrays) for placed in nest.statements)
            if len(arrays.scope.names.parameters) == before and arrays.settle():
                return computations

    def _computation(self, placed: Placed, arrays: Arrays) -> Computation:
        node = placed.node
        for guard in reversed(placed.guards):
            node = c_ast.If(guard.test, node, None, node.coord)
        reader = BodyReader(placed.name, placed.scope, arrays)
        with placed.scope.blaming(placed.position):
            body = reader.statement(node)
        accesses = reader.accesses(body)
        types = {stored.name: stored.type for stored in arrays.found.values()}
        typed, sketch = (body, None) if all(types[a.array] for a in accesses) else (None, body)
        text = spelling.statement_text(self._syntax, placed, self._macros)
        references = tuple(dict.fromkeys(reader.references))
        if not any(inlining.is_own_call(inner, placed.scope) for inner in descendants(node)):
            roots = {stored.name: path[0] for path, stored in arrays.found.items()}
            references = spelling.replaceable(references, text, roots, self._macros)
        return Computation(placed.name, accesses, typed, text, sketch, references=references)

    def _check_choices(
        self, nest: Nest, arrays: Arrays, computations: tuple[Computation, ...]
    ) -> None:
        """Read again if what was taken to stay the same does not."""
        names, choices = arrays.scope.names, arrays.scope.names.choices
        paths = {stored.name: path for path, stored in arrays.found.items()}
        written = {
            c.statement: {paths[a.array] for a in c.accesses or () if a.is_write}
            for c in computations
        }
        if changed := names.steady.keys() & set().union(*written.values()):
            reread(choices.written, changed)
        for placed in nest.statements:
            for guard in placed.guards:
                reader = BodyReader(placed.name, placed.scope, Arrays(arrays.scope.on_trial()))
                reader.statement(c_ast.If(guard.test, None, None))
                if written[placed.name] & reader.arrays.found.keys():
                    reread(choices.saved_tests, [guard.branch])
        if not choices.held.isdisjoint(loop.counter for loop in nest.loops):
            raise RereadError


def _indices(nodes: list[Node]) -> Iterator[str]:
    """A first guess at the variables to follow: those in the heads of loops, and in subscripts."""
    for node in nodes:
        if isinstance(node, trees.LOOPS):
            yield from assigned_names(getattr(node, "next", None))
            yield from names_used(node.cond) if node.cond and not trees.is_once(node) else ()
        elif isinstance(node, c_ast.ArrayRef):
            yield from names_used(node.subscript)


def _defined(name: str, scope: Scope) -> Node | None:
    """What a variable was set to before the region, by way of any pointers that are expanded."""
    names, variable = scope.names, scope.variable(name)
    if variable is None or (value := names.definition(name)) is None:
        return None
    pointers = {n for n in names_used(value) if (v := scope.variable(n)) and v.is_address}
    inner = {n: own for n in pointers & names.choices.expanded if (own := _defined(n, scope))}
    value = trees.substituted(value, inner)
    if not derived.reads_steady(value, scope):
        return None
    names.choices.held.update(names_used(value))
    return as_declared(value, variable, scope) if variable.extents else value
