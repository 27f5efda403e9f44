"""What Clay's calls depend on beyond the schedule: how its relations and names came to be.

All of this is from Clay's source at commit 55535a2, and from running it.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from itertools import product

from recover.poly.schedule import Path, Schedule, Statement
from recover.support.names import natural_order
from recover.transform import steps
from recover.transform.steps import Step
from recover.transform.steps.base import select

_LONGEST_NAME = 2047


class NoCallError(Exception):
    """Clay has no way to take the step at hand."""


class Made(Enum):
    """How a loop stands in its statement's relation."""

    EMBEDDED = auto()
    """Just as `embed` made it. `unembed` takes no other."""
    TILE = auto()
    """By two inequalities. `linearize` takes no other."""
    OTHERWISE = auto()


class Relations:
    """`loops` has those of each statement. A run-once loop that cannot be unembedded stays."""

    def __init__(self, source: Schedule) -> None:
        self.loops = {
            s.name: [Made.TILE if row.floors() else Made.OTHERWISE for row in s.alpha]
            for s in source
        }
        self._kept = Counter[str]()

    def as_clay_takes(self, step: Step, before: Schedule) -> list[Step]:
        """The step, for a schedule in which some statements have kept such loops."""
        if isinstance(step, steps.Embed | steps.Unembed):
            chosen = [s.name for s in select(before, step.statements)]
            if is_embed := isinstance(step, steps.Embed):
                spared = {name for name in chosen if self._kept[name]}
            else:
                spared = {
                    name
                    for name in chosen
                    if self._kept[name] or self.loops[name][-1] != Made.EMBEDDED
                }
            self._kept.update(dict.fromkeys(spared, -1 if is_embed else 1))
            rest = [name for name in chosen if name not in spared]
            return [type(step)(rest)] if rest else []
        if isinstance(step, steps.IndexSetSplit | steps.Collapse):
            for name, count in self._kept.items():
                if count and any(f"{name}.".startswith(f"{own}.") for own in _named(step, before)):
                    raise NoCallError(f"it could not unembed {name} before")
        return [step]

    def use(self, statements: Iterable[Statement], *levels: int) -> None:
        for loops, level in product((self.loops[s.name] for s in statements), levels):
            if loops[level] == Made.EMBEDDED:
                loops[level] = Made.OTHERWISE

    def grain(self, statements: Iterable[Statement]) -> None:
        """It scales every constraint, those of the other loops too."""
        for s in statements:
            self.loops[s.name] = [Made.OTHERWISE] * s.depth

    def swap(self, statements: Iterable[Statement], one: int, other: int) -> None:
        for loops in (self.loops[s.name] for s in statements):
            loops[one], loops[other] = loops[other], loops[one]

    def stripmine(self, statements: Sequence[Statement], level: int) -> None:
        self.use(statements, level)
        for s in statements:
            self.loops[s.name].insert(level, Made.TILE)

    def linearize(self, statements: Iterable[Statement], level: int) -> None:
        for s in statements:
            if self.loops[s.name].pop(level) != Made.TILE:
                raise NoCallError(f"this loop of {s.name} is not just as strip-mining made it")


def _named(step: steps.IndexSetSplit | steps.Collapse, before: Schedule) -> list[str]:
    return [before.names[own] if isinstance(own, int) else own for own in step.statements]


class LoopNames:
    """The lengths of the file's `<scatnames>` for loops: one list, for all nests."""

    def __init__(self, depth: int, longest: int) -> None:
        self._lengths = [longest] * depth

    def __len__(self) -> int:
        return len(self._lengths)

    def stripmine(self, depth: int) -> None:
        """The new name is the old one twice, within a buffer of fixed size."""
        self._lengths.insert(depth - 1, length := 2 * self._lengths[depth - 1] + 3)
        if length > _LONGEST_NAME:
            raise NoCallError("each tile loop doubles the length of a name, and Clay would crash")

    def linearize(self, depth: int, members: Sequence[Statement]) -> None:
        """No name goes while there are too few for the members."""
        if len(self) >= max(s.depth for s in members):
            del self._lengths[depth - 1]


class Unions:
    """The order of each statement's pieces in its scattering."""

    def __init__(self, source: Schedule) -> None:
        self._parts: dict[str, list[str]] = {}
        for s in source:
            self._parts.setdefault(s.whole, []).append(s.name)

    def cut(self, statement: Statement) -> None:
        parts = self._parts[statement.whole]
        place = parts.index(statement.name)
        parts[place : place + 1] = [f"{statement.name}.0", f"{statement.name}.1"]

    def join(self, name: str) -> None:
        parts = self._parts[name.partition(".")[0]]
        parts.remove(f"{name}.1")
        parts[parts.index(f"{name}.0")] = name

    def need_last_child(self, schedule: Schedule, loop: Path) -> None:
        """Clay seeks a loop's last child from its first statement's first piece, wherever it is."""
        whole = min((s.whole for s in schedule.beneath(loop)), key=natural_order)
        if (first := schedule[self._parts[whole][0]]).beta[: len(loop)] > loop:
            raise NoCallError(f"it would miscount the loop's children, as {first.name} comes later")
