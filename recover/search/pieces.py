"""Scripts that cut and join statements: cut first, join last, and treat pieces as statements."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from recover.analysis.shape import agree_on
from recover.model.domain import Domain
from recover.model.errors import StepError
from recover.model.injectivity import is_one_to_one
from recover.model.row import Row
from recover.model.schedule import Schedule, Statement
from recover.model.script import Script
from recover.model.steps import Embed, IndexSetSplit, Step
from recover.search.layout import Layout

Solver = Callable[[Schedule, Schedule], list[Step]]
"""Finds a script between two schedules that have the same pieces."""


def cuts_of(schedule: Schedule) -> dict[str, tuple[Statement, Domain]]:
    """For each statement or piece that is cut further: itself, uncut, and the condition."""
    cuts = {}
    for piece in schedule:
        for length, cut in enumerate(piece.cuts):
            name = ".".join(piece.name.split(".")[: length + 1])
            cuts.setdefault(name, (replace(piece, name=name, cuts=piece.cuts[:length]), cut))
    return cuts


def with_source_labels(source: Schedule, target: Schedule) -> Schedule:
    """The target with `.0` and `.1` traded wherever it has the source's pieces the other way."""
    for name, (whole, cut) in cuts_of(source).items():
        other = cuts_of(target).get(name)
        if other and agree_on(target.parameters, whole, ~cut, other[1]):
            target = target.with_statements(_traded(piece, name, cut) for piece in target)
    return target


def _traded(piece: Statement, parent: str, cut: Domain) -> Statement:
    if not piece.name.startswith(f"{parent}."):
        return piece
    at, length = len(parent) + 1, parent.count(".")
    name = f"{parent}.{1 - int(piece.name[at])}{piece.name[at + 1 :]}"
    return replace(piece, name=name, cuts=(*piece.cuts[:length], cut, *piece.cuts[length + 1 :]))


def clashes(source: Schedule, target: Schedule) -> list[str]:
    """What both sides cut, but differently."""
    others = cuts_of(target)
    return [
        name
        for name, (whole, cut) in cuts_of(source).items()
        if name in others and not agree_on(source.parameters, whole, cut, others[name][1])
    ]


def piecewise_steps(source: Schedule, target: Schedule, solve: Solver) -> list[Step]:
    if clashing := clashes(source, target):
        middle = _joined(source, target, clashing)
        return piecewise_steps(source, middle, solve) + piecewise_steps(middle, target, solve)
    if cuts_of(target).keys() - cuts_of(source).keys():
        scripts = [
            opening + piecewise_steps(Script(opening).apply(source), target, solve)
            for opening in _openings(source, target)
        ]
        return min(scripts, key=len)
    if cuts_of(source).keys() - cuts_of(target).keys():
        return list(Script(piecewise_steps(target, source, solve)).inverse(target))
    return solve(source, target)


def _openings(source: Schedule, target: Schedule) -> Iterator[list[Step]]:
    """The cuts at once, or after the Embeds, when the pieces get to share the new loops."""
    yield (splits := index_set_splits(source, target))
    depths: dict[str, int] = {}
    for goal in target:
        depths[goal.whole] = min(goal.depth, depths.get(goal.whole, goal.depth))
    missing = {s.name: depths[s.whole] - s.depth for s in source}
    if any(missing.get(str(name), 0) > 0 for split in splits for name in split.statements):
        rounds = range(max(missing.values()))
        yield [
            *(Embed([n for n, lack in missing.items() if lack > done]) for done in rounds),
            *splits,
        ]


def index_set_splits(source: Schedule, target: Schedule) -> list[IndexSetSplit]:
    """Steps that make every cut that only the target has, each shared by all that it suits."""
    waiting = {k: cut for k, cut in cuts_of(target).items() if k not in cuts_of(source)}
    steps = []
    while ready := [name for name in source.names if name in waiting]:
        wanted = [waiting[name] for name in ready]
        conditions = dict.fromkeys(cut.text(whole.iterators) for whole, cut in wanted)
        options = [
            ([whole.name for whole, cut in wanted if _suits(text, source, whole, cut)], text)
            for text in conditions
        ]
        steps.append(step := IndexSetSplit(*max(options, key=lambda option: len(option[0]))))
        source = step.apply(source)
    return steps


def _suits(condition: str, schedule: Schedule, whole: Statement, cut: Domain) -> bool:
    try:
        pieces = IndexSetSplit([whole.name], condition).apply(schedule)
    except StepError:
        return False
    return agree_on(schedule.parameters, whole, pieces[f"{whole.name}.0"].cuts[-1], cut)


def _joined(source: Schedule, target: Schedule, names: Sequence[str]) -> Schedule:
    """The source with the pieces of these made whole, each where its first piece was."""
    wholes = {name: cuts_of(source)[name][0] for name in names}
    statements, kept = [], {}
    for leaf, piece in enumerate(source):
        parent = min((n for n in names if piece.name.startswith(f"{n}.")), key=len, default=None)
        if parent is None or parent in wholes:
            kept[leaf] = len(statements)
            whole = piece if parent is None else _one_to_one(wholes.pop(parent), source, target)
            statements.append(whole)
    order, heights = Layout.of([s.beta for s in source]).restricted(kept)
    order = tuple(kept[leaf] for leaf in order)
    depths = [s.depth for s in statements]
    heights = tuple(
        min(h, depths[a], depths[b]) for h, a, b in zip(heights, order, order[1:], strict=False)
    )
    paths = Layout(order, heights).paths(depths)
    return source.with_statements(
        s.placed(s.alpha, p) for s, p in zip(statements, paths, strict=True)
    )


def _one_to_one(whole: Statement, *sides: Schedule) -> Statement:
    """The statement with rows that serve all its instances: a piece's own if any do."""
    count = len(whole.iterators)
    options = [s.alpha for side in sides for s in side if s.whole == whole.whole]
    suitable = (rows for rows in options if is_one_to_one(rows, count, whole.instances))
    return whole.placed(next(suitable, tuple(map(Row.atom, range(count)))), whole.beta)
