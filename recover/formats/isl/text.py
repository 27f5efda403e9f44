"""Writing sets and maps in isl's notation, with each row as it stands."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.flat import FlatSchedule, FlatStatement, Piece
from recover.poly.row import ZERO, Row
from recover.poly.schedule import Schedule
from recover.poly.workspace import Workspace, domain_of, isl_name
from recover.support.names import fresh


def padded(schedule: Schedule) -> list[FlatStatement]:
    """The whole statements, with vectors of one length and guards as simple as can be."""
    width = max(2 * statement.depth + 1 for statement in schedule.statements)
    return [
        replace(s, pieces=tuple(pad(piece, width) for piece in s.pieces))
        for s in simplified(schedule)
    ]


def pad(piece: Piece, width: int) -> Piece:
    return replace(piece, rows=(*piece.rows, *[ZERO] * (width - len(piece.rows))))


def simplified(schedule: Schedule) -> list[FlatStatement]:
    """The whole statements, each guard less what the domain and its own other parts imply."""
    workspace = Workspace(schedule.parameters)

    def simple(s: FlatStatement, piece: Piece) -> Piece:
        with workspace.query(f"where the pieces of {s.name} apply"):
            domain = workspace.set(s.name, s.iterators or (), s.domain or EVERYWHERE)
            guard = workspace.set(s.name, s.iterators or (), piece.guard)
            return replace(piece, guard=domain_of(guard.gist(domain).coalesce().make_disjoint()))

    return [
        replace(s, pieces=tuple(simple(s, piece) for piece in s.pieces)) if s.pieces[1:] else s
        for s in FlatSchedule.of(schedule).statements
    ]


def instances(s: FlatStatement, piece: Piece, parameters: Sequence[str]) -> Domain:
    """Where a piece runs. The domain of a whole statement keeps its author's words."""
    points = (s.domain or EVERYWHERE) & piece.guard
    if piece.guard == EVERYWHERE:
        return points
    workspace = Workspace(parameters)
    with workspace.query(f"where the pieces of {s.name} apply"):
        return domain_of(
            workspace.set(s.name, s.iterators or (), points).coalesce().remove_redundancies()
        )


def entry_text(
    statement: FlatStatement,
    parameters: Sequence[str],
    condition: Domain = EVERYWHERE,
    rows: Sequence[Row | None] | None = None,
    target: str = "",
) -> str:
    """`S[i, j] -> target[rows] : condition`, or without rows a set. A None row is any value."""
    escaped: dict[int | str, Row] = {
        name: Row.atom(isl_name(name)) for name in parameters if isl_name(name) != name
    }
    iterators = statement.iterators or ()
    taken = (*parameters, *iterators)
    names = [isl_name(fresh(n, taken) if n in parameters else n) for n in iterators]
    text = f"{isl_name(statement.name)}[{', '.join(names)}]" if statement.name else ""
    if rows is not None:
        outputs = (
            fresh(f"o{k}", taken) if row is None else row.substitute(escaped).text(names)
            for k, row in enumerate(rows)
        )
        text += f" -> {isl_name(target)}[{', '.join(outputs)}]"
    if condition == EVERYWHERE:
        return text or " : "
    return f"{text} : {condition.substitute(escaped).text(names)}"


def context_text(parameters: Sequence[str], context: Domain) -> str:
    return union_text(parameters, [entry_text(FlatStatement("", (), ()), parameters, context)])


def map_entries(
    statements: Iterable[FlatStatement], parameters: Sequence[str], with_domains: bool
) -> list[str]:
    return [
        entry_text(s, parameters, instances(s, p, parameters) if with_domains else p.guard, p.rows)
        for s in statements
        for p in s.pieces
    ]


def prefix(parameters: Sequence[str]) -> str:
    return f"[{', '.join(map(isl_name, parameters))}] -> " if parameters else ""


def union_text(parameters: Sequence[str], entries: Sequence[str], one_a_line: bool = False) -> str:
    if one_a_line and entries[1:]:
        return prefix(parameters) + "{\n  " + ";\n  ".join(entries) + "\n}"
    return f"{prefix(parameters)}{{ {'; '.join(entries)} }}"
