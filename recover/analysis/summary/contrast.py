"""Every way in which two schedules of one kernel differ. Neither is the other's source."""

from collections.abc import Collection, Iterator

from recover.analysis.order import same_marks, same_order
from recover.poly.flat import FlatSchedule
from recover.poly.schedule import Schedule, Statement
from recover.support.errors import UndecidedError
from recover.support.phrases import listing


def differences(one: Schedule, other: Schedule) -> Iterator[str]:
    """None if they have the same pieces, real loops and marks, and run in one order."""
    if one.statements == other.statements:
        return
    others = {s.name: s for s in other}
    if cut := sorted({name.partition(".")[0] for name in {*one.names} ^ {*others}}):
        yield f"{listing(cut)}: cut into other pieces"
    pairs = [(s, others[s.name]) for s in one if s.whole not in cut]
    if recut := [a.name for a, b in pairs if a.cuts != b.cuts]:
        yield f"{listing(recut)}: cut at other places"
    differences: dict[tuple[str, str], list[str]] = {}
    for a, b in pairs:
        if a.real_loops() != b.real_loops():
            differences.setdefault((_loops(a), _loops(b)), []).append(a.name)
    for (left, right), names in differences.items():
        yield f"{listing(names)} run{'' if names[1:] else 's'} in {left} against {right}"
    alike = {a.name for a, b in pairs if a.real_loops() == b.real_loops() and a.cuts == b.cuts}
    yield from _in_order(one, other, {a.name for a, _ in pairs}, alike)


def _in_order(one: Schedule, other: Schedule, common: set[str], alike: set[str]) -> Iterator[str]:
    """isl compares the order of the statements that are `alike` in their loops."""
    flats = [
        FlatSchedule.of(side.with_statements(s for s in side if s.name in alike))
        for side in (one, other)
    ]
    is_whole = len(alike) == len(one.statements) == len(other.statements)
    try:
        in_step = not alike or same_order(*flats)
        if alike and in_step and not same_marks(*flats):
            yield "the same loops and order, but other marks" if is_whole else "other marks"
    except UndecidedError:
        yield "isl cannot decide whether the same loops run in one order"
        return
    if in_step and is_whole:
        return
    nests = _nests(one, common), _nests(other, common)
    if nests[0] != nests[1]:
        # Nests that both have say nothing, unless the order of the nests is all that differs.
        both = set(nests[0]) & set(nests[1]) if set(nests[0]) != set(nests[1]) else set()
        left, right = (" ".join(nest for nest in side if nest not in both) for side in nests)
        yield f"{'the same loops, ' * is_whole}nested as {left} against {right}"
    elif not in_step:
        alike_in = "the same loops and outer nests, but " * is_whole
        yield f"{alike_in}the statements interleave differently"


def _loops(statement: Statement) -> str:
    return f"({', '.join(row.text(statement.iterators) for row in statement.real_loops())})"


def _nests(schedule: Schedule, names: Collection[str]) -> list[str]:
    """The statements in textual order, those of one outer loop in braces."""
    groups: dict[int, list[str]] = {}
    for statement in schedule.beneath(()):
        if statement.name in names:
            groups.setdefault(statement.beta[0], []).append(statement.name)
    return [f"{{{' '.join(names)}}}" for names in groups.values()]
