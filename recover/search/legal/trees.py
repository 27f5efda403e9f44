"""Moving between loop trees, the rows staying as they are, without breaking a dependence.

Two legal trees over the same rows have a legal common refinement, since a dependence that the outer
loops leave open runs forward in both. So a legal route always exists: split, reorder, then fuse.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from recover.analysis.dependences import Dependences
from recover.analysis.graphs import components
from recover.poly.schedule import Loop, Path, Schedule, Statement
from recover.transform.script import Script
from recover.transform.steps import Fuse, Reorder, Split, Step

Place = tuple[float, ...]
"""A path whose numbers only tell the order."""
Paths = Sequence[Path]
"""A tree, as the path of each statement in the schedule's order. The places may have gaps."""


def paths_of(schedule: Schedule) -> tuple[Path, ...]:
    return tuple(s.beta for s in schedule.statements)


def with_paths(schedule: Schedule, paths: Sequence[Place]) -> Schedule:
    """The schedule with another tree, its places renumbered."""
    placed: dict[Place, Path] = {(): ()}
    counts: dict[Place, int] = {}
    for prefix in sorted({path[: end + 1] for path in paths for end in range(len(path))}):
        counts[prefix[:-1]] = counts.get(prefix[:-1], -1) + 1
        placed[prefix] = (*placed[prefix[:-1]], counts[prefix[:-1]])
    return schedule.with_statements(
        s.placed(s.alpha, placed[path]) for s, path in zip(schedule, paths, strict=True)
    )


def distance(paths: Paths, goal: Paths) -> int:
    """About how many steps the route by the common refinement takes."""
    cells = {
        (own[:end], other[:end])
        for own, other in zip(paths, goal, strict=True)
        for end in range(1, len(own))
    }
    loops = len({own for own, _ in cells}) + len({other for _, other in cells})
    return 2 * len(cells) - loops + len(_disordered(paths, goal))


def _disordered(paths: Paths, goal: Paths) -> set[Path]:
    """The loops, or the root, where a statement directly follows one that it should precede."""
    found = set()
    for (first, first_goal), (second, second_goal) in pairwise(
        sorted(zip(paths, goal, strict=True))
    ):
        if first_goal > second_goal:
            shared = zip(first, second, strict=False)
            depth = next((k for k, (a, b) in enumerate(shared) if a != b), len(first) - 1)
            found.add(first[:depth])
    return found


def tree_moves(schedule: Schedule, goal: Paths) -> Iterator[Step]:
    """Every Split and Fuse, and the Reorders that bring a loop's children towards the goal."""
    wanted = dict(zip(schedule.names, goal, strict=True))
    for loop in schedule.tree().loops():
        for place, (first, second) in enumerate(pairwise(loop.children)):
            if loop.path:
                yield Split((*loop.path, place + 1))
            if isinstance(first, Loop) and isinstance(second, Loop):
                yield Fuse(first.path)
        goals = [[wanted[s.name] for s in _members(child)] for child in loop.children]
        orders = (_sorting(loop.path, [pick(own) for own in goals]) for pick in (min, max))
        yield from dict.fromkeys(step for order in orders for step in order)


def _members(child: Loop | Statement) -> Sequence[Statement]:
    return child.statements if isinstance(child, Loop) else (child,)


def _sorting(path: Path, keys: Sequence[Path]) -> list[Step]:
    """The Reorder that sorts a loop's children by their keys, unless they are sorted."""
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return [] if order == sorted(order) else [Reorder(path, order).inverse()]


def route(start: Schedule, goal: Schedule) -> list[Step]:
    """Steps between two legal schedules with the same rows, legal all the way."""
    apart, state = _cut_along(start, goal)
    together, refined = _cut_along(goal, start)
    steps = list(apart)
    for path in [loop.path for loop in state.tree().loops()][::-1]:
        for step in _sorting(path, _child_goals(state, path, refined)):
            steps.append(step)
            state = step.apply(state)
    return [*steps, *Script(together).inverse(goal)]


def _child_goals(schedule: Schedule, path: Path, goal: Schedule) -> list[Path]:
    """For each child of a loop, the node at the same depth that has it in the goal."""
    firsts: dict[int, Path] = {}
    for s in schedule.beneath(path):
        firsts.setdefault(s.beta[len(path)], goal[s.name].beta[: len(path) + 1])
    return list(firsts.values())


def _cut_along(state: Schedule, other: Schedule) -> tuple[list[Step], Schedule]:
    """Split every loop whose statements the other schedule has in several loops."""
    steps: list[Step] = []
    # From the last loop to the first, and so from the inside out, the paths still to come stay put.
    for path in [loop.path for loop in state.tree().loops()][:0:-1]:
        goals = _child_goals(state, path, other)
        cells = [goal[: len(path)] for goal in goals]
        own = [] if cells == sorted(cells) else _sorting(path, goals)
        cells.sort()
        own += (Split((*path, k)) for k in range(len(cells) - 1, 0, -1) if cells[k] != cells[k - 1])
        state = Script(own).apply(state)
        steps += own
    return steps, state


def distributed(
    dependences: Dependences, schedule: Schedule, names: Collection[str], uncut: int | None = None
) -> Schedule:
    """The schedule with the loops around these statements split as far as is legal.

    If all are named, the result is legal whenever any tree over the same rows is. Their
    loops at the level `uncut` are left whole.
    """
    links = dependences.links(schedule)
    paths: dict[str, Path] = {}

    def fill(members: list[Statement], path: Path) -> None:
        level, rank = len(path), {s.name: k for k, s in enumerate(members)}
        edges = [
            (rank[a.name], rank[b.name])
            for a, b in links
            if a.name in rank and b.name in rank and dependences.open_at(a, b, level)
        ]
        named = {s.beta[: level + 1] for s in members if s.name in names}
        for k, (a, b) in enumerate(pairwise(members)):
            loop = a.beta[: level + 1]
            if loop == b.beta[: level + 1] and (level == uncut or loop not in named):
                edges += (k, k + 1), (k + 1, k)
        for place, component in enumerate(components(len(members), edges)):
            part = [members[k] for k in component]
            for offset, s in enumerate(s for s in part if s.depth == level):
                paths[s.name] = (*path, place * (len(members) + 1) + offset)
            if deeper := [s for s in part if s.depth > level]:
                fill(deeper, (*path, place * (len(members) + 1) + len(members)))

    fill(schedule.beneath(()), ())
    return with_paths(schedule, [paths[name] for name in schedule.names])
