"""What a script does to each statement's rows, in swaps, skews and tiles."""

from dataclasses import dataclass

from recover.poly.linear import combination
from recover.poly.row import Row
from recover.poly.schedule import Schedule, Statement
from recover.support.errors import CheckFailedError
from recover.transform.script import Script
from recover.transform.steps import (
    Embed,
    Fuse,
    Interchange,
    Reorder,
    Reshape,
    Shift,
    Skew,
    Split,
    Step,
    Stripmine,
    Tile,
    Unembed,
)
from recover.transform.steps.base import select
from recover.transform.steps.marking import Marking


@dataclass(frozen=True, slots=True)
class Swap:
    level: int
    other: int

    @property
    def reach(self) -> int:
        """How many loops deep the move goes."""
        return max(self.level, self.other) + 1


@dataclass(frozen=True, slots=True)
class Add:
    """The row at `level` gains `factor` times the row at `other`."""

    level: int
    other: int
    factor: int

    @property
    def reach(self) -> int:
        return max(self.level, self.other) + 1


@dataclass(frozen=True, slots=True)
class Cut:
    level: int
    sizes: tuple[int, ...]

    @property
    def reach(self) -> int:
        return self.level + len(self.sizes)


LoopMove = Swap | Add | Cut
Program = list[tuple[LoopMove, int]]
"""Moves, each with the index of the step that it comes from."""


def refusal(script: Script, index: int, reason: str) -> CheckFailedError:
    return CheckFailedError(
        f"--ops polymorphous cannot express step {index + 1}, {script[index]}: {reason};"
        " --ops recover expresses every step"
    )


def programs_of(source: Schedule, script: Script) -> dict[str, Program]:
    """Steps on the tree are left out, as are shifts, which only the correction can make."""
    programs: dict[str, Program] = {name: [] for name in source.names}
    for index, (step, before) in enumerate(zip(script, script.trace(source), strict=False)):
        if isinstance(step, Tile | Stripmine):
            members = before.beneath(tuple(step.beta))
        elif isinstance(step, Interchange | Skew | Reshape):
            members = select(before, step.statements)
        elif isinstance(step, Reorder | Split | Fuse | Embed | Unembed | Shift | Marking):
            continue
        else:
            raise refusal(script, index, f"it has no op for {step.kind}")
        for statement in members:
            if (moves := _moves(step, statement)) is None:
                raise refusal(script, index, f"no skews of {statement.name} add that iterator")
            for move in moves:
                _append(programs[statement.name], move, index)
    return programs


def depths_of(source: Schedule, script: Script) -> dict[str, int]:
    """The most loops that each statement is ever in, tile loops aside."""
    depths = {statement.name: statement.depth for statement in source}
    peaks = dict(depths)
    for step in script:
        if isinstance(step, Embed | Unembed):
            for s in select(source, step.statements):
                depths[s.name] += 1 if isinstance(step, Embed) else -1
                peaks[s.name] = max(peaks[s.name], depths[s.name])
    return peaks


def _moves(step: Step, statement: Statement) -> list[LoopMove] | None:
    match step:
        case Tile():
            return [Cut(len(step.beta) - 1, tuple(step.sizes))]
        case Stripmine():
            return [Cut(len(step.beta) - 1, (step.size,))]
        case Interchange():
            levels = sorted((step.level, step.other // 2))
            return [Swap(*levels)] * (levels[0] != levels[1])
        case Skew():
            return [Add(step.level, step.other // 2, step.factor)]
    assert isinstance(step, Reshape)
    others = [Row() if level == step.level else row for level, row in enumerate(statement.alpha)]
    factors = combination(Row.atom(step.iterator) * step.factor, others)
    if factors is None:
        return None
    return [Add(step.level, level, factor) for level, factor in enumerate(factors) if factor]


def _append(program: Program, move: LoopMove, index: int) -> None:
    """Skews of one row commute, so those by the same row are joined."""
    for at in reversed(range(len(program))):
        earlier = program[at][0]
        if not (isinstance(move, Add) and isinstance(earlier, Add) and earlier.level == move.level):
            break
        if earlier.other == move.other:
            factor = earlier.factor + move.factor
            program[at : at + 1] = [(Add(move.level, move.other, factor), index)] * bool(factor)
            return
    program.append((move, index))
