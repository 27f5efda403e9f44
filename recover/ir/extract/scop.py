"""Extraction: one region as a SCoP, after Verdoolaege and Grosser's pet (IMPACT 2012)."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import count
from typing import TYPE_CHECKING

from recover.ir import build, cells, liveness, nodes as ir, walk
from recover.ir.extract import concurrency, counters, entry, obstacles
from recover.ir.extract.arrays import Arrays
from recover.ir.extract.bodies import BodyReader
from recover.ir.extract.boundary import Boundaries, Boundary
from recover.ir.extract.extents import extents_of
from recover.ir.extract.model import Memory, Model, Placed, Probe, Scope
from recover.ir.extract.nest import Nest, Site, WrongGuessError
from recover.ir.extract.overlaps import Overlaps
from recover.ir.extract.point import Point
from recover.ir.extract.probes import probes_of
from recover.ir.extract.simplify import simplified
from recover.ir.extract.sizes import NO_WRAPPING, Names, Sizes
from recover.ir.nodes import Body, Expr, Module, Region, Storage, Var
from recover.ir.passes.aggregates import without_aggregates
from recover.ir.passes.pipeline import Normalized, normalized
from recover.ir.printer import as_c
from recover.ir.refusals import blaming, refusal
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.flat import FlatSchedule, FlatStatement, Piece
from recover.poly.piecewise import at_least
from recover.poly.row import ZERO, Row
from recover.poly.scop.assumptions import Assumption, of_condition, of_values
from recover.poly.scop.body import Expression, with_rows
from recover.poly.scop.kernel import Computation, accesses_of
from recover.poly.scop.reading import Scop, Stage, check_statement_count
from recover.poly.scop.variables import Variables
from recover.support.phrases import listing

if TYPE_CHECKING:
    from recover.ir.extract.layouts import Layouts

_EMPTY = "there is no statement in this region"


def extracted(region: Region, run: Body, module: Module, around: Boundaries, scope: Scope) -> Model:
    """`run` is the region's statements, or the region, as they stand in the function."""
    with blaming(region):
        if error := obstacles.foreign_part(region.body, module):
            raise error
        if not region.body:
            raise refusal(_EMPTY)
        extraction = partial(_Extraction, region, module, around, around.around(run), scope)
        try:
            return extraction(may_guess=True).model()
        except WrongGuessError:
            return extraction(may_guess=False).model()


class _Extraction:
    def __init__(
        self,
        region: Region,
        module: Module,
        around: Boundaries,
        edge: Boundary,
        scope: Scope,
        may_guess: bool,
    ) -> None:
        self._region, self._around, self._edge = region, around, edge
        definitions = edge.known.definitions
        expanded = entry.expanded(region.body, definitions)
        is_only_checked = scope in (Scope.WHOLE, Scope.RESHAPED)
        body = without_aggregates(region.body, edge.live_out) if is_only_checked else region.body
        self._normal = normal = normalized(
            body, edge.live_out, definitions, expanded, may_guess and is_only_checked
        )
        _need_pointers(normal)
        self._factors: tuple[Expr, ...] = ()
        if scope is Scope.RESHAPED:
            from recover.ir.passes.coalescing import reshaped  # sympy is slow to load.

            body, self._factors = reshaped(normal.body)
            self._normal = normal = normal._replace(body=body)
        in_exits = (var for value in normal.exits.values() for var in walk.addressed_in(value))
        self._live_out = edge.live_out.union(in_exits)
        self._sizes = sizes = Sizes(
            self._names_before(),
            cells.written_by(normal.body, {}),
            normal.data,
            definitions,
            normal.folded | entry.constants_to_fold(normal.body, definitions),
        )
        sizes.found.folded |= normal.folded
        sizes.is_only_checked = is_only_checked
        for size in map(build.read, around.function.sizes):
            if sizes.is_invariant(size):
                sizes.parameter(size)
        self._given = set(sizes.parameters)
        for factor in self._factors:
            value = counters.bound(Point(sizes), "the loop's bound", factor).value(factor)
            sizes.assume(at_least(value, ZERO), "so that a product counts the iterations of a nest")
        self._nest = Nest(sizes, self._live_out, reads_strips=sizes.is_only_checked)
        self._nest.read(normal.body)
        if not self._nest.statements:
            raise refusal(_EMPTY)
        check_statement_count(len(self._nest.statements), region.span)
        self._conditions = [*map(concurrency.condition_of, self._nest.loops)]
        self._arrays = Arrays(self._nest, module.language != "c", self._layouts)
        self._names = _statement_names(self._nest.statements)
        self._computations: list[Computation] = []
        self._placed: dict[str, Placed] = {}
        self._probes: list[Probe] = []

    def _names_before(self) -> Names:
        """Variables from outside keep their names, whatever the region declares."""
        body, function = self._normal.body, self._around.function
        inner = (n for n in walk.statements(body) if isinstance(n, ir.Declare | ir.For))
        own = set(map(walk.defined_by, inner))
        outer = [var for var in (*function.sizes, *walk.variables(body)) if var not in own]
        outer.sort(key=lambda var: var.storage is Storage.TEMPORARY)
        return Names(outer, (var.name for var in (*function.arguments, *walk.variables(body))))

    def _layouts(self) -> Layouts:
        from recover.ir.extract.layouts import Layouts  # sympy is slow to load.

        dates = (site.vector for site in self._nest.statements)
        given = {*self._around.function.arguments} - self._around.assigned
        named: dict[Hashable, tuple[Row, ...]] = dict(zip(self._names, dates, strict=True))
        return Layouts(self._nest, self._facts(), named, given)

    def _facts(self) -> Domain:
        """Those that need no further parameter."""
        facts = EVERYWHERE
        with self._sizes.on_trial() as before:
            found = entry.facts_of(self._edge.known, self._sizes, set())
            facts = found if before.parameters.keys() >= {*_names_in([found])} else facts
        return Point(self._sizes).tidied(facts & self._nest.preconditions)

    def model(self) -> Model:
        nest, sizes, arrays = self._nest, self._sizes, self._arrays
        self._read_statements()
        sizes.facts = EVERYWHERE
        used = self._used_parameters()
        exits, self._rooms = self._exits(), arrays.rooms()
        if sizes.assumed != EVERYWHERE and not Point(sizes).can_meet(
            sizes.context() & sizes.assumed
        ):
            condition = sizes.assumed.text(())
            raise refusal(f"these loops can be read only if {condition}, which is not so")
        used.update(_names_in([sizes.assumed]))
        everything = sizes.parameters
        declaring = (site.point.domain for site in nest.declarations)
        checked = {
            *_names_in([nest.preconditions, *declaring, *self._rooms.values()]),
            *self._in_probes(),
        }
        checked.update(name for each in sizes.found.narrow_products for name in each.parameters)
        sizes.found.parameters = {n: v for n, v in everything.items() if n in used | checked}
        overlaps = self._overlaps(exits.values())
        overlaps.check()
        sizes.found.parameters = {n: v for n, v in everything.items() if n in used}
        scop = self._scop(overlaps)
        sizes.found.parameters = {n: v for n, v in everything.items() if n in used | checked}
        # An argument that never changes holds the same in a source and its target.
        given = {*self._around.function.arguments} - self._around.assigned
        given -= {memory.root for memory in overlaps.memories.values()}
        facts = entry.facts_of(self._edge.known, sizes, given) & nest.preconditions
        return Model(
            region=self._region,
            body=self._normal.body,
            scop=scop,
            statements=self._placed,
            loops=tuple((loop.node, loop.vector) for loop in nest.loops),
            arrays=overlaps.memories,
            parameters=sizes.parameters,
            names=sizes.names.of,
            declared=(*nest.declared, *self._temporaries),
            live_out=self._live_out,
            exits=exits,
            folded=sizes.found.folded,
            condition=sizes.assumed,
            no_wrapping=sizes.found.reasons.get(NO_WRAPPING, EVERYWHERE),
            facts=facts,
            in_rows=arrays.in_rows,
            loaded_sizes=overlaps.loaded_sizes,
            reachable=overlaps.reachable,
            probes=tuple(self._probes),
            extents=tuple(extents_of(self._around.function, self._region, nest, arrays)),
            dropped=tuple(v for n, v in everything.items() if n not in sizes.parameters),
            narrow_products=tuple(sizes.found.narrow_products),
            unwrapped=tuple(sizes.found.unwrapped.values()),
            strips=tuple(nest.strips(self._names)),
        )

    def _read_statements(self) -> None:
        """A subscript can show that what an earlier statement reads is a parameter."""
        if not (facts := self._facts()).parts[1:]:  # Alternatives would slow down each question.
            self._sizes.facts = facts
        while True:
            before = len(self._sizes.parameters)
            self._arrays.start_reading()
            self._computations, self._probes = [], []
            for name, site in zip(self._names, self._nest.statements, strict=True):
                with blaming(site.node):
                    self._read_statement(name, site)
            for k, (node, point, _, guards, _) in enumerate(self._nest.unused):
                assert isinstance(node, ir.Evaluate | ir.Assume)
                self._probes += probes_of(node, point, not guards, k, self._arrays)
            if len(self._sizes.parameters) == before and self._arrays.settle():
                return

    def _read_statement(self, name: str, site: Site) -> None:
        node, reader = site.node, BodyReader(name, site.point, self._arrays)
        for guard in reversed(site.guards):
            node = ir.If(guard, (node,))
        self._sizes.found.divisions = []
        body = reader.statements((node,))
        is_certain = all(use.is_certain for use in reader.uses)
        divisions = [(*each, is_certain) for each in site.point.divisions()]
        for k, (unused, point, is_sure) in enumerate((*reader.unused, *divisions)):
            self._probes += probes_of(unused, point, is_sure, (name, k), self._arrays)
        is_typed = all(var.is_declared for var in _data_of(reader))
        self._placed[name] = Placed(site.node, site.point.counters, site.guards, (*reader.uses,))
        self._computations.append(
            Computation(
                name,
                reader.accesses(body),
                body=body if is_typed else None,
                sketch=None if is_typed else body,
                wraps=any(isinstance(v, ir.Op) and v.wraps for v in walk.expressions((node,))),
            )
        )

    def _used_parameters(self) -> set[str]:
        """Less those that were only made on the way to others."""
        nest, parameters = self._nest, self._sizes.parameters
        if all(isinstance(v, ir.Const) or _is_variable(v) for v in parameters.values()):
            return set(parameters) - (set(_names_in([nest.preconditions])) - self._needed())
        return self._needed() | {n for n, v in parameters.items() if isinstance(v, ir.Const)}

    def _needed(self) -> set[str]:
        nest = self._nest
        domains = [*self._conditions, *(site.point.domain for site in nest.statements)]
        domains += (access.guard for access in accesses_of(self._computations))
        layouts = self._arrays.layouts()
        rows = [
            r
            for own in layouts
            for r in (*own.extents, *own.offsets, *own.strides, own.panel_stride)
            if r
        ]
        rows += _rows_in(part for c in self._computations for part in c.body or c.sketch or ())
        extents = (extent for type_ in nest.declared.values() for extent in walk.extents(type_))
        rows += filter(None, map(self._arrays.extent, extents))
        return {*self._given, *_names_in(domains), *_names_in(rows)}

    def _in_probes(self) -> Iterator[str]:
        for probe in self._probes:
            yield from _names_in([probe.domain, *(access.guard for access in probe.accesses)])
            yield from _names_in(_rows_in([probe.value]))

    def _exits(self) -> dict[Var, Expr]:
        exits = {}
        for var, value in self._normal.exits.items():
            exits[var] = simplified(value, Point(self._sizes))
            self._nest.need_storage(exits[var])
            if any(isinstance(part, ir.ExitValue) for part in walk.subexpressions(exits[var])):
                raise refusal(
                    f"cannot tell what these loops leave in {var.name}, which is read later"
                )
        return exits

    @cached_property
    def _temporaries(self) -> list[Var]:
        """Those that stayed data, and that no other code sees."""
        own = walk.assigned(self._normal.body) - self._live_out - {*self._nest.declared}
        roots = dict.fromkeys(found.path.root for found in self._arrays.found.values())
        return [var for var in roots if var in own and var.storage is Storage.TEMPORARY]

    @cached_property
    def _written(self) -> set[str]:
        return {access.array for access in accesses_of(self._computations) if access.is_write}

    def _overlaps(self, exits: Iterable[Expr]) -> Overlaps:
        arrays = self._arrays
        memories = {
            own.name: arrays.memory(k, self._rooms.get(k)) for k, own in arrays.found.items()
        }
        gone = walk.assigned(self._region.body) - walk.assigned(self._normal.body)
        indices = [var for var in walk.variables(self._region.body) if var in gone]
        changed = self._around.assigned
        probed = Computation("", tuple(a for probe in self._probes for a in probe.accesses))
        users = (*self._computations, probed)
        return Overlaps(memories, users, self._sizes, self._edge, indices, changed, exits)

    def _scop(self, overlaps: Overlaps) -> Scop:
        nest, sizes, arrays = self._nest, self._sizes, self._arrays
        doubts = (*nest.doubts, *self._normal.doubts)
        marks = concurrency.marks_of(nest.loops, is_trusted=not doubts)
        statements = tuple(
            FlatStatement(
                name,
                sizes.names.of_counters(site.point.counters),
                (Piece(site.vector, marks=frozenset(marks.get(k, ()))),),
                site.point.domain,
                span=site.node.span or self._region.span,
            )
            for k, (name, site) in enumerate(zip(self._names, nest.statements, strict=True))
        )
        derived = [
            f"{name} is {as_c(value)}"
            for name, value in sizes.parameters.items()
            if not isinstance(value, ir.Const) and not _is_variable(value) and not _is_field(value)
        ]
        return Scop(
            "",
            (Stage("", FlatSchedule(tuple(sizes.parameters), statements)),),
            computations=tuple(self._computations),
            arrays=tuple(map(arrays.array, arrays.found)),
            context=sizes.context(),
            notes=(f"among the parameters, {listing(derived)}",) if derived else (),
            assumptions=tuple(self._assumptions(overlaps)),
            doubts=doubts,
            variables=self._variables(overlaps.memories, is_trusted=not doubts),
        )

    def _assumptions(self, overlaps: Overlaps) -> Iterator[Assumption]:
        found = self._sizes.found
        yield from of_values(sorted(found.folded.items()))
        for reason, condition in found.reasons.items():
            yield from of_condition(condition, reason)
        if self._factors:
            yield Assumption("no-wrap", (), "no index within a nest or a product overflows")
        for type_ in sorted({product.type for product in found.narrow_products}):
            yield Assumption("no-wrap", (), f"each product of counters and sizes fits its {type_}")
        for name, memory in overlaps.memories.items():
            if name in self._written and (strides := [row.text(()) for row in memory.strides]):
                message = (
                    f"the strides {listing(strides)} give each element of {name} its own place"
                )
                yield Assumption("condition", (name,), message)
        yield from overlaps.assumptions()
        for name in sorted(
            {var.name for var in walk.variables(self._region.body) if var.is_volatile}
        ):
            yield Assumption("pure", (name,), f"nothing else reads or changes the volatile {name}")

    def _variables(self, memories: dict[str, Memory], is_trusted: bool) -> Variables:
        nest, parameters = self._nest, self._sizes.parameters
        clauses = concurrency.Clauses(nest, self._names, memories)
        direct = {name: m.root for name, m in memories.items() if not m.is_behind_pointer}
        thread_local = [name for name, m in memories.items() if m.root.is_thread_local]
        thread_local += (
            name
            for name, value in parameters.items()
            if any(var.is_thread_local for var in walk.variables(value))
        )
        loops = zip(nest.loops, self._conditions, strict=True) if is_trusted else ()
        locks = zip(self._names, (site.lock for site in nest.statements), strict=True)
        return Variables(
            dead=frozenset(
                n for n in self._written & direct.keys() if direct[n] not in self._live_out
            ),
            locals=tuple(
                clauses.locals({*self._temporaries} - liveness.exposed(self._normal.body))
            ),
            thread_local=frozenset(thread_local),
            named_sizes=tuple(
                (name, int(v.value)) for name, v in parameters.items() if isinstance(v, ir.Const)
            ),
            concurrent=tuple(each for loop in loops for each in clauses.concurrent(*loop)),
            locks=tuple((name, lock) for name, lock in locks if lock is not None),
            together=tuple((d, tuple(map(clauses.statements, own))) for d, own in nest.together),
        )


def _need_pointers(normal: Normalized) -> None:
    """An integer that cannot be substituted becomes data like any other. A pointer cannot."""
    for var, why in normal.data.items():
        if isinstance(var.type, ir.Pointer) and var in walk.assigned(normal.body):
            name = "this pointer" if var.storage is Storage.TEMPORARY else f"the pointer {var.name}"
            cause = f"cannot follow {name}: it {why.reason}; use a subscript in its place"
            raise refusal(cause, ir.Stmt(span=why.span))


def _statement_names(sites: Sequence[Site]) -> list[str]:
    """The file's own, and else `S1`, `S2` and so on."""
    given = [site.node.name if isinstance(site.node, ir.Written) else "" for site in sites]
    taken, names = set(given), dict[str, None]()
    for k, name in enumerate(given, 1):
        if not name or name in names:
            name = next(f"S{n}" for n in count(k) if f"S{n}" not in taken)
            taken.add(name)
        names[name] = None
    return list(names)


def _data_of(reader: BodyReader) -> Iterator[Var]:
    return (cell.root for use in reader.uses for cell in cells.cells_of(use.place, {}))


def _is_variable(value: Expr) -> bool:
    return isinstance(value, ir.Read) and isinstance(value.place, Var)


def _is_field(value: Expr) -> bool:
    return isinstance(value, ir.Read) and isinstance(value.place, ir.Member)


def _names_in(parts: Iterable[Domain] | Iterable[Row]) -> Iterator[str]:
    return (atom for part in parts for atom in part.atoms() if isinstance(atom, str))


def _rows_in(parts: Iterable[Expression]) -> list[Row]:
    rows: list[Row] = []

    def noted(row: Row) -> Row:
        rows.append(row)
        return row

    for part in parts:
        with_rows(part, noted)
    return rows
