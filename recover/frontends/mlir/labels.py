"""The names and the schedule that recover's own MLIR declares, as far as the loops bear them out.

Each store says which instance of which statement it is, so the statements get their iterators back.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from recover.analysis.copies import Copy, computation_of, restated, values_of
from recover.analysis.order import run_alike
from recover.formats import plain
from recover.frontends.mlir.attributes import AffineMap
from recover.frontends.mlir.ops import Op, walk
from recover.frontends.mlir.vocabulary import INSTANCE_TAG, SCHEDULE_TAG, STATEMENT_TAG
from recover.ir.extract.model import Model
from recover.poly.domain import EVERYWHERE
from recover.poly.flat import FlatSchedule, FlatStatement
from recover.poly.row import ZERO, Atom, Row
from recover.poly.scop.body import Expression, substituted, with_rows
from recover.poly.scop.options import ReadOptions
from recover.poly.scop.reading import Scop, Stage
from recover.poly.workspace import Workspace
from recover.support.errors import InputError, Text

_Body = tuple[Expression, ...]


class _Store(NamedTuple):
    """A statement as the loops run it, with the op that has its labels."""

    op: Op
    copy: Copy
    body: _Body


def relabelled(model: Model, ops: Sequence[Op]) -> tuple[Scop, dict[str, str], bool]:
    """The SCoP, its name for each of the model's statements, and whether the labels gave those."""
    scop, flat = model.scop, model.scop.stages[0].flat
    variables, owners = scop.variables, {name: name for name in model.statements}
    if variables is None or any(local.depth for local in variables.locals):
        return scop, owners, False
    if (declared := _declared_schedule(ops, flat.parameters)) is None:
        return scop, owners, False
    stores = dict(_stores(model, declared.parameters))
    statements = _as_declared(declared, flat.parameters, [*stores.values()])
    if statements and len(stores) == len(owners):
        owners = {name: store.op.tags[STATEMENT_TAG] for name, store in stores.items()}
        flat = FlatSchedule(flat.parameters, tuple(statement for statement, _ in statements))
        computations = (replace(computation_of(s.name, body), wraps=True) for s, body in statements)
        loops = (
            loop._replace(statements=frozenset(owners[name] for name in loop.statements))
            for loop in variables.concurrent
        )
        variables = variables._replace(locals=(), concurrent=tuple(loops))
        scop = replace(scop, computations=tuple(computations), variables=variables)
    if _agrees(declared, flat):
        spans = {statement.name: statement.span for statement in flat.statements}
        own = (replace(s, span=spans[s.name]) for s in declared.statements)
        flat = FlatSchedule(tuple(dict.fromkeys(declared.parameters + flat.parameters)), tuple(own))
    return replace(scop, stages=(Stage("", flat),)), owners, scop is not model.scop


def _declared_schedule(ops: Sequence[Op], parameters: Sequence[str]) -> FlatSchedule | None:
    """A function has it itself, and a stretch on its first store."""
    tags = (op.tags[SCHEDULE_TAG] for op in walk(ops) if SCHEDULE_TAG in op.tags)
    if not isinstance(content := next(tags, None), str):
        return None
    try:
        flat = plain.read(Text(SCHEDULE_TAG, content), ReadOptions())[0].stages[0].flat
    except InputError:
        return None
    is_complete = all(statement.iterators is not None for statement in flat.statements)
    return flat if is_complete and set(flat.parameters) <= set(parameters) else None


def _stores(model: Model, parameters: Sequence[str]) -> Iterator[tuple[str, _Store]]:
    """The model's statements that have labels."""
    bodies = {c.statement: c.body or () for c in model.scop.computations}
    for statement in model.scop.stages[0].flat.statements:
        own, depth = model.statements[statement.name].node.tag, len(statement.iterators or ())
        ops = own.walk() if isinstance(own, Op) and not own.has_loops else ()
        op = next((op for op in ops if isinstance(op.tags.get(STATEMENT_TAG), str)), None)
        if op and (instance := _instance(op, depth, parameters)) is not None:
            (piece,) = statement.pieces
            copy = Copy(depth, statement.domain or EVERYWHERE, piece.rows, instance, piece.marks)
            yield statement.name, _Store(op, copy, bodies[statement.name])


def _instance(op: Op, depth: int, parameters: Sequence[str]) -> tuple[Row, ...] | None:
    tag = op.tags.get(INSTANCE_TAG, AffineMap(depth, 0, tuple(map(Row.atom, range(depth)))))
    if not isinstance(tag, AffineMap) or tag.dimensions != depth or tag.symbols > len(parameters):
        return None
    symbols: dict[int | str, Row] = {depth + k: Row.atom(p) for k, p in enumerate(parameters)}
    return tuple(row.substitute(symbols) for row in tag.rows)


def _as_declared(
    declared: FlatSchedule, parameters: Sequence[str], stores: Sequence[_Store]
) -> list[tuple[FlatStatement, _Body]] | None:
    """Neighbouring stores of one instance are the parts of its body."""
    copies: dict[str, list[_Store]] = {statement.name: [] for statement in declared.statements}
    previous = None
    for store in stores:
        if (name := store.op.tags[STATEMENT_TAG]) not in copies:
            return None
        if previous == (previous := (name, replace(store.copy, rows=store.copy.rows[:-1]))):
            first = copies[name].pop()
            store = first._replace(body=first.body + store.body)
        copies[name].append(store)
    workspace = Workspace(parameters)
    statements = []
    for statement in declared.statements:
        with workspace.query(f"which instances of {statement.name} the loops run"):
            if (whole := _whole(workspace, statement, copies[statement.name])) is None:
                return None
        statements.append(whole)
    return statements


def _whole(
    workspace: Workspace, statement: FlatStatement, copies: list[_Store]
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
                    return replace(whole, span=copies[0].op.span), body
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
