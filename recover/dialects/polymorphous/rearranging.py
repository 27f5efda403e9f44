"""Steps that take a schedule to any other loop tree over the same rows."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from recover.model.schedule import Path, Schedule, Statement
from recover.model.steps import Fuse, Reorder, Split, Step


class Draft:
    """A schedule, and the steps that have led to it."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule = schedule
        self.steps: list[Step] = []

    def apply(self, step: Step) -> None:
        self.schedule = step.apply(self.schedule)
        self.steps.append(step)

    def paths(self) -> dict[str, Path]:
        return {statement.name: statement.beta for statement in self.schedule}

    def rearrange(self, wanted: Mapping[str, Sequence[float]], path: Path = ()) -> None:
        """Give every statement a path that sorts like the wanted one, which has the same length."""
        level = len(path)
        groups: dict[float, list[str]] = {}
        for statement in self.schedule.beneath(path):
            groups.setdefault(wanted[statement.name][level], []).append(statement.name)
        targets = [set(groups[key]) for key in sorted(groups)]
        for place, child in reversed([*enumerate(self._children(path))]):
            if not any(set(child) <= target for target in targets):
                self._scatter((*path, place))
        children = self._children(path)
        order = sorted(range(len(children)), key=lambda k: wanted[children[k][0]][level])
        if order != sorted(order):
            self.apply(Reorder(path, [order.index(k) for k in range(len(order))]))
        for place, target in enumerate(targets):
            while len(self.schedule.beneath((*path, place))) < len(target):
                self.apply(Fuse((*path, place)))
            if self.schedule[min(target)].depth > level:
                self.rearrange(wanted, (*path, place))

    def _children(self, path: Path) -> list[list[str]]:
        members = self.schedule.beneath(path)
        return [_names(group) for _, group in groupby(members, lambda s: s.beta[len(path)])]

    def _scatter(self, loop: Path) -> None:
        """Give each statement of the loop a nest of its own."""
        for place, child in reversed([*enumerate(self._children(loop))]):
            if len(child) > 1:
                self._scatter((*loop, place))
        for place in reversed(range(1, len(self._children(loop)))):
            self.apply(Split((*loop, place)))


def _names(statements: Iterable[Statement]) -> list[str]:
    return [statement.name for statement in statements]
