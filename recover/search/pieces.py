"""Scripts that cut and join statements: cut first, join last, and treat pieces as statements."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from recover.analysis.shape import agree_on
from recover.poly.domain import Domain
from recover.poly.injectivity import is_one_to_one
from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement
from recover.search.beta.layout import TreeLayout
from recover.support.errors import StepError
from recover.transform.script import Script
from recover.transform.steps import Collapse, Embed, IndexSetSplit, Step

Solver = Callable[[Schedule, Schedule], list[Step]]
"""Finds a script between two schedules that have the same pieces."""


def _cuts_of(schedule: Schedule) -> dict[str, tuple[Statement, Domain]]:
    """For each statement or piece that is cut further: itself, uncut, and the condition."""
    cuts: dict[str, tuple[Statement, Domain]] = {}
    for piece in schedule:
        for length, cut in enumerate(piece.cuts):
            name = piece.name.rsplit(".", len(piece.cuts) - length)[0]
            if name not in cuts:
                cuts[name] = replace(piece, name=name, cuts=piece.cuts[:length]), cut
    return cuts


def with_source_labels(source: Schedule, target: Schedule) -> Schedule:
    """The target with `.0` and `.1` traded wherever it has the source's pieces the other way."""
    others = _cuts_of(target)
    for name, (whole, cut) in _cuts_of(source).items():
        other = others.get(name)
        if other and agree_on(target.parameters, whole, ~cut, other[1]):
            target = target.with_statements(_traded(piece, name, cut) for piece in target)
            others = _cuts_of(target)
    return target


def _traded(piece: Statement, parent: str, cut: Domain) -> Statement:
    if not piece.name.startswith(f"{parent}."):
        return piece
    at, length = len(parent) + 1, parent.count(".")
    name = f"{parent}.{1 - int(piece.name[at])}{piece.name[at + 1 :]}"
    return replace(piece, name=name, cuts=(*piece.cuts[:length], cut, *piece.cuts[length + 1 :]))


def _clashes(source: Schedule, target: Schedule) -> list[str]:
    """What both sides cut, but differently."""
    others = _cuts_of(target)
    return [
        name
        for name, (whole, cut) in _cuts_of(source).items()
        if name in others and not agree_on(source.parameters, whole, cut, others[name][1])
    ]


def cut_like(source: Schedule, target: Schedule) -> Schedule | None:
    """The source in the target's pieces, if cutting alone gets it there."""
    if _cuts_of(source).keys() - _cuts_of(target).keys() or _clashes(source, target):
        return None
    return Script(_index_set_splits(source, target)).apply(source)


def rounds_of_cutting(piece: str, names: set[str]) -> int:
    """How many IndexSetSplits lead from one of these statements to the piece."""
    return 0 if piece in names else 1 + rounds_of_cutting(piece.rpartition(".")[0], names)


def piecewise_steps(source: Schedule, target: Schedule, solve: Solver) -> list[Step]:
    if clashing := _clashes(source, target):
        middle = _joined(source, target, clashing)
        return piecewise_steps(source, middle, solve) + piecewise_steps(middle, target, solve)
    if _cuts_of(target).keys() - _cuts_of(source).keys():
        return min(_cutting_scripts(source, target, solve), key=len)
    if _cuts_of(source).keys() - _cuts_of(target).keys():
        return list(Script(piecewise_steps(target, source, solve)).inverse(target))
    return solve(source, target)


def _cutting_scripts(source: Schedule, target: Schedule, solve: Solver) -> Iterator[list[Step]]:
    """Cutting first costs nothing, but for the Fuses that pieces then need to share new loops."""

    def opening_with(opening: Sequence[Step]) -> list[Step]:
        return [*opening, *piecewise_steps(Script(opening).apply(source), target, solve)]

    splits = _index_set_splits(source, target)
    yield (first := opening_with(splits))
    cut = Script(splits).apply(source)
    embeds: list[Step] = []
    for embed in (step for step in first if isinstance(step, Embed)):
        left_out = [f"{name}." for name in cut.names if name not in embed.statements]
        wholes = [n for n in source.names if not any(o.startswith(f"{n}.") for o in left_out)]
        if set(wholes) <= set(cut.names):
            break
        embeds.append(Embed(wholes))
        yield opening_with([*embeds, *splits])
    if embeds and (uncut := _collapsed(target, source)) is not target:
        yield [*piecewise_steps(source, uncut, solve), *_index_set_splits(uncut, target)]


def _collapsed(target: Schedule, source: Schedule) -> Schedule:
    """The target less those of its own cuts that a Collapse can undo as it stands."""
    for name in sorted(_cuts_of(target).keys() - _cuts_of(source).keys(), reverse=True):
        with suppress(StepError):
            target = Collapse([name]).apply(target)
    return target


def _index_set_splits(source: Schedule, target: Schedule) -> list[IndexSetSplit]:
    """Steps that make every cut that only the target has, each shared by all that it suits."""
    made = _cuts_of(source)
    waiting = {name: cut for name, cut in _cuts_of(target).items() if name not in made}
    steps = []
    while ready := [name for name in source.names if name in waiting]:
        wanted = [waiting[name] for name in ready]
        conditions = dict.fromkeys(cut.text(whole.iterators) for whole, cut in wanted)
        options = [
            ([whole.name for whole, cut in wanted if _suits(text, source, whole, cut)], text)
            for text in conditions
        ]
        # A condition that pieces will need too can wait for them.
        later = {cut.text(w.iterators) for n, (w, cut) in waiting.items() if n not in ready}
        step = IndexSetSplit(*max(options, key=lambda o: (o[1] not in later, len(o[0]))))
        steps.append(step)
        waiting = {name: cut for name, cut in waiting.items() if name not in step.statements}
        source = step.apply(source)
    return steps


def _suits(condition: str, schedule: Schedule, whole: Statement, cut: Domain) -> bool:
    try:
        pieces = IndexSetSplit([whole.name], condition).apply(schedule.with_statements([whole]))
    except StepError:
        return False
    return agree_on(schedule.parameters, whole, pieces[f"{whole.name}.0"].cuts[-1], cut)


def _joined(source: Schedule, target: Schedule, names: Sequence[str]) -> Schedule:
    """The source with the pieces of these made whole, each where its first piece was."""
    wholes = {name: whole for name, (whole, _) in _cuts_of(source).items() if name in names}
    statements: list[Statement] = []
    kept: dict[int, int] = {}
    for leaf, piece in enumerate(source):
        parent = min((n for n in names if piece.name.startswith(f"{n}.")), key=len, default=None)
        if parent is None or parent in wholes:
            kept[leaf] = len(statements)
            whole = piece if parent is None else _one_to_one(wholes.pop(parent), source, target)
            statements.append(whole)
    order, heights = TreeLayout.of([s.beta for s in source]).restricted(kept)
    order = tuple(kept[leaf] for leaf in order)
    depths = [s.depth for s in statements]
    heights = tuple(
        min(h, depths[a], depths[b]) for h, a, b in zip(heights, order, order[1:], strict=False)
    )
    paths = TreeLayout(order, heights).paths(depths)
    return source.with_statements(
        s.placed(s.alpha, p) for s, p in zip(statements, paths, strict=True)
    )


def _one_to_one(whole: Statement, *sides: Schedule) -> Statement:
    """The statement with rows that serve all its instances: a piece's own if any do."""
    count = len(whole.iterators)
    options = [s.alpha for side in sides for s in side if s.whole == whole.whole]
    suitable = (rows for rows in options if is_one_to_one(rows, count, whole.instances))
    return whole.placed(next(suitable, tuple(map(Row.atom, range(count)))), whole.beta)
