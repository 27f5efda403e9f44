"""A script that is being written. A loop is named by its statements, since paths change."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise, product

from recover.analysis.dependences import Dependences
from recover.analysis.graphs import components
from recover.check.memory.pairs import Pairs
from recover.poly.schedule import Loop, Path, Schedule, Statement
from recover.transform.steps import Interchange, Reorder, Split, Step
from recover.transform.steps.rows import dimension_of

Names = tuple[str, ...]
Link = tuple[Statement, Statement, Pairs]


class Draft:
    def __init__(self, dependences: Dependences, schedule: Schedule) -> None:
        self.dependences, self.schedule = dependences, schedule
        self.steps: list[Step] = []

    def add(self, step: Step) -> None:
        self.schedule = step.apply(self.schedule)
        self.steps.append(step)

    def path(self, names: Names, level: int) -> Path:
        return self.schedule[names[0]].beta[: level + 1]

    def loop(self, names: Names, level: int) -> Loop:
        path = self.path(names, level)
        return next(loop for loop in self.schedule.tree().loops() if loop.path == path)

    def links(self, names: Names, level: int) -> Iterator[Link]:
        """The dependences among some statements that the loops outside a level leave open."""
        for source, sink in product([self.schedule[name] for name in names], repeat=2):
            if self.dependences.may_link(source, sink) and (
                pairs := self.dependences.open_at(source, sink, level)
            ):
                yield source, sink, pairs

    def is_free(self, names: Names, start: int, level: int) -> bool:
        """Whether the loop at `level` would carry no dependence if it stood at `start`."""
        return not any(
            pairs.forward(rows := (a.alpha[level], b.alpha[level])) or pairs.backward(rows)
            for a, b, pairs in self.links(names, start)
        )

    def is_permutable(self, names: Names, levels: range) -> bool:
        return not any(
            pairs.backward((a.alpha[level], b.alpha[level]))
            for a, b, pairs in self.links(names, levels.start)
            for level in levels
        )

    def permute(self, names: Names, start: int, order: Sequence[int]) -> None:
        """The loops at the levels in `order` come to stand, in that order, from `start` inward."""
        now = list(range(start, start + len(order)))
        for place, wanted in enumerate(order):
            if (other := now.index(wanted)) != place:
                now[place], now[other] = now[other], now[place]
                self.add(Interchange(names, *(dimension_of(start + k) for k in (place, other))))

    def parts(self, names: Names, level: int, joins: Callable[[Names, Names], bool]) -> list[Names]:
        """The groups into which a loop can be split, in order. It `joins` some neighbours."""
        edges = [(names.index(a.name), names.index(b.name)) for a, b, _ in self.links(names, level)]
        groups: list[Names] = []
        for component in components(len(names), edges):
            group = tuple(names[k] for k in component)
            if groups and joins(groups[-1], group):
                group = tuple(sorted((*groups.pop(), *group), key=names.index))
            groups.append(group)
        return groups

    def distribute(self, parts: Sequence[Names], level: int) -> None:
        ranks = {name: rank for rank, part in enumerate(parts) for name in part}
        self._separate(self.loop(parts[0], level), ranks)

    def _separate(self, loop: Loop, ranks: Mapping[str, int]) -> None:
        """Inner loops go first, from the last, so that the paths of those before them stay."""
        if len({ranks[s.name] for s in loop.statements}) == 1:
            return
        for child in reversed(loop.children):
            if isinstance(child, Loop):
                self._separate(child, ranks)
        members = self.schedule.beneath(loop.path)
        own = [*{s.beta[len(loop.path)]: ranks[s.name] for s in members}.values()]
        order = sorted(range(len(own)), key=own.__getitem__)
        if order != sorted(order):
            self.add(Reorder(loop.path, [order.index(child) for child in range(len(own))]))
        for place, (before, after) in reversed([*enumerate(pairwise(sorted(own)), 1)]):
            if before != after:
                self.add(Split((*loop.path, place)))


def names_of(loop: Loop) -> Names:
    return tuple(statement.name for statement in loop.statements)
