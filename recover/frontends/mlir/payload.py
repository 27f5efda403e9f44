"""One region as a SCoP.

Where the stores say which instance of which statement they are, as recover's own do, the statements
get their names and iterators back. That is believed only as far as the loops bear it out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from recover.analysis.copies import Copy, computation_of, restated, values_of
from recover.analysis.order import run_alike
from recover.formats import plain
from recover.frontends.mlir import aliases
from recover.frontends.mlir.attributes import AffineMap
from recover.frontends.mlir.bodies import assignments
from recover.frontends.mlir.frame import Frame
from recover.frontends.mlir.nests import Nests
from recover.frontends.mlir.ops import Op, Value
from recover.frontends.mlir.regions import Region
from recover.frontends.mlir.signature import Signature
from recover.frontends.mlir.sites import Site
from recover.frontends.mlir.vocabulary import INSTANCE_TAG, SCHEDULE_TAG, STATEMENT_TAG
from recover.poly.domain import EVERYWHERE
from recover.poly.flat import FlatSchedule, FlatStatement, Piece
from recover.poly.marks import Mark
from recover.poly.row import ZERO, Atom, Row
from recover.poly.scop.body import Expression, substituted, with_rows
from recover.poly.scop.origin import MarkedLoop, Origin, Surroundings
from recover.poly.scop.reading import ReadOptions, Scop, Stage, check_statement_count
from recover.poly.workspace import Workspace
from recover.support.errors import InputError, Text

_Body = tuple[Expression, ...]
_Statements = list[tuple[FlatStatement, _Body]]


@dataclass(frozen=True, slots=True)
class Payload:
    """`owners` has the statement of each store."""

    alone: Scop
    """The SCoP, as if nothing surrounded it."""
    region: Region
    signature: Signature
    owners: dict[Site, str]
    names: dict[Value, str]
    """Of the arrays and scalars."""

    @property
    def scop(self) -> Scop:
        region, origin = self.region, self.alone.origin
        assert origin and origin.interface
        sources = dict(zip(origin.interface.arguments, region.sources.values(), strict=False))
        declarations = tuple(
            (name, (*words, sources.get(name, ""))) for name, words in origin.interface.declarations
        )
        interface = origin.interface._replace(declarations=declarations, code=region.code)
        return replace(self.alone, origin=origin._replace(interface=interface), notes=region.notes)


def read_region(region: Region, as_written: bool = False) -> Payload:
    """`as_written` leaves aside the schedule that the function declares."""
    function = region.function
    frame = Frame(function)
    stores = assignments(nests := Nests(frame))
    check_statement_count(len(stores), function.span)
    is_plain = not as_written and not any(frame.depths.values())
    declared = _declared_schedule(function, frame.parameters) if is_plain else None
    statements = declared and _as_declared(declared, frame.parameters, stores)
    is_labelled = bool(statements)
    if statements:
        owners = {site: site.op.tags[STATEMENT_TAG] for site, _ in stores}
    else:
        owners = dict(zip((site for site, _ in stores), _names(stores), strict=True))
        statements = [(_as_written(owners[site], site), (store,)) for site, store in stores]
    flat = FlatSchedule(frame.parameters, tuple(statement for statement, _ in statements))
    if declared and _agrees(declared, flat):
        spans = {statement.name: statement.span for statement in flat.statements}
        own = (replace(s, span=spans[s.name]) for s in declared.statements)
        parameters = tuple(dict.fromkeys(declared.parameters + frame.parameters))
        flat = FlatSchedule(parameters, tuple(own))
    computations = tuple(
        replace(computation_of(s.name, body), wraps=True) for s, body in statements
    )
    interface = frame.interface(frozenset(owners.values()))._replace(marked=_marked(owners))
    aliases.check_apart(region, nests, computations)
    text, start = function.span.text, region.start
    scop = Scop(
        frame.signature.name,
        (Stage("", flat),),
        computations=computations,
        arrays=tuple(frame.arrays.values()),
        origin=Origin(
            "mlir", text, start, None, Surroundings(lines=flat.lines()), interface, is_labelled
        ),
        assumptions=tuple(dict.fromkeys(aliases.assumptions(region, nests, computations))),
    )
    return Payload(scop, region, frame.signature, owners, frame.names)


def _marked(owners: dict[Site, str]) -> tuple[MarkedLoop, ...]:
    within: dict[tuple[Mark, Op], set[str]] = {}
    for site, name in owners.items():
        for mark in sorted(mark for mark in site.scope.marks if mark.is_concurrent):
            within.setdefault((mark, site.scope.loops[mark.level // 2]), set()).add(name)
    return tuple(
        MarkedLoop(mark.level, mark.kind, loop.span.locate(), frozenset(names))
        for (mark, loop), names in within.items()
    )


def _names(stores: Sequence[tuple[Site, Expression]]) -> list[str]:
    """The names that the stores are tagged with if those will do, or else S1, S2, …"""
    names = [site.op.tags.get(STATEMENT_TAG) for site, _ in stores]
    usable = {n for n in names if isinstance(n, str) and n.isascii() and n.isidentifier()}
    if len(usable) == len(names):
        return [str(name) for name in names]
    return [f"S{k + 1}" for k in range(len(stores))]


def _vector(site: Site) -> tuple[Row, ...]:
    return (*site.scope.vector, Row.number(site.place))


def _as_written(name: str, site: Site) -> FlatStatement:
    scope = site.scope
    piece = Piece(_vector(site), marks=scope.marks)
    return FlatStatement(name, scope.iterators, (piece,), scope.domain, span=site.op.span)


def _declared_schedule(function: Op, parameters: Sequence[str]) -> FlatSchedule | None:
    """A function has it itself, and a stretch on its first store."""
    tags = (op.tags[SCHEDULE_TAG] for op in function.walk() if SCHEDULE_TAG in op.tags)
    if not isinstance(content := next(tags, None), str):
        return None
    try:
        flat = plain.read(Text(SCHEDULE_TAG, content), ReadOptions())[0].stages[0].flat
    except InputError:
        return None
    is_complete = all(statement.iterators is not None for statement in flat.statements)
    return flat if is_complete and set(flat.parameters) <= set(parameters) else None


def _as_declared(
    declared: FlatSchedule, parameters: Sequence[str], stores: Sequence[tuple[Site, Expression]]
) -> _Statements | None:
    copies: dict[str, list[tuple[Site, Copy, _Body]]] = {s.name: [] for s in declared.statements}
    previous = None
    for site, store in stores:
        name, instance = site.op.tags.get(STATEMENT_TAG), _instance(site, declared.parameters)
        if not isinstance(name, str) or name not in copies or instance is None:
            return None
        if previous == (previous := (name, instance, site.scope)):
            first, copy, body = copies[name].pop()
            copies[name].append((first, copy, (*body, store)))
        else:
            scope = site.scope
            copy = Copy(len(scope.iterators), scope.domain, _vector(site), instance, scope.marks)
            copies[name].append((site, copy, (store,)))
    workspace = Workspace(parameters)
    statements = []
    for statement in declared.statements:
        with workspace.query(f"which instances of {statement.name} the loops run"):
            if (whole := _whole(workspace, statement, copies[statement.name])) is None:
                return None
        statements.append(whole)
    return statements


def _instance(site: Site, parameters: Sequence[str]) -> tuple[Row, ...] | None:
    depth = len(site.scope.iterators)
    tag = site.op.tags.get(INSTANCE_TAG, AffineMap(depth, 0, tuple(map(Row.atom, range(depth)))))
    if not isinstance(tag, AffineMap) or tag.dimensions != depth or tag.symbols > len(parameters):
        return None
    symbols: dict[int | str, Row] = {depth + k: Row.atom(p) for k, p in enumerate(parameters)}
    return tuple(row.substitute(symbols) for row in tag.rows)


def _whole(
    workspace: Workspace, statement: FlatStatement, copies: list[tuple[Site, Copy, _Body]]
) -> tuple[FlatStatement, _Body] | None:
    """The statement, if there is one body of which every copy is an instance."""
    count = len(statement.iterators or ())
    if not copies or any(len(copy.instance) != count for _, copy, _ in copies):
        return None
    whole = restated(workspace, statement, [copy for _, copy, _ in copies])
    for _, copy, own in copies if whole else ():
        for _, variables in copy.inverses(workspace):
            inverted = _with(own, variables)
            for body in (inverted, tuple(with_rows(part, _without_floors) for part in inverted)):
                if whole and all(_with(body, values_of(c.instance)) == b for _, c, b in copies):
                    return replace(whole, span=copies[0][0].op.span), body
    return None


def _without_floors(row: Row) -> Row:
    """What the row is if its floors cancel, as they can where a map is followed by its inverse."""
    variables = [atom for atom in row.atoms() if isinstance(atom, int | str)]
    weights: dict[Atom, int] = {variable: int(slope) for variable, slope in row.slopes().items()}
    return Row.of(weights, row.substitute(dict.fromkeys(variables, ZERO)).constant)


def _with(body: _Body, values: dict[int | str, Row]) -> _Body:
    return tuple(substituted(part, values) for part in body)


def _agrees(declared: FlatSchedule, found: FlatSchedule) -> bool:
    """Whether the loops run just the declared instances, in the declared order and manner."""
    shapes = [[(s.name, len(s.iterators or ())) for s in f.statements] for f in (declared, found)]
    if shapes[0] != shapes[1]:
        return False
    workspace = Workspace(found.parameters)
    with workspace.query("whether the loops follow the schedule that the function declares"):
        for pair in zip(declared.statements, found.statements, strict=True):
            own, other = (
                workspace.set("", s.iterators or (), s.domain or EVERYWHERE) for s in pair
            )
            if not own.is_equal(other):
                return False
    return run_alike(declared, found)
