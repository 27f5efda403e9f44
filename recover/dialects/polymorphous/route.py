"""A sequence of PolyMorphous's ops that ends in a given tree.

Its ops work on whole loops, and a statement can be distributed only once, since its `set` is fixed
in the payload. So each nest that changes is distributed into groups of statements that fare alike,
each group is transformed alone, and the groups are put in order and fused into the target's loops.
Two parts of one loop cannot be fused again, so whatever stays together is kept in one group.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from recover.dialects.polymorphous.programs import Add, Cut, LoopMove, Program, Swap
from recover.poly.marks import UNROLL
from recover.poly.schedule import Loop, Path, Schedule, Statement, shared_loops
from recover.support.phrases import listing
from recover.transform.steps.phrases import loop_of


@dataclass(frozen=True, slots=True)
class Line:
    """One op, with the comment that goes above it."""

    kind: str
    operands: tuple[str, ...]
    results: tuple[str, ...]
    comment: str
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class _Slot:
    """The handle of one of a group's loops. Until it is needed, it is just a `path` to match.

    A loop of the payload can hold other groups too; then the handle is not the group's `own`.
    """

    path: Path | None
    own: bool
    handle: str = ""


@dataclass(slots=True)
class _Group:
    """Statements that fare alike, and their loops by level. The outermost is their own."""

    names: tuple[str, ...]
    slots: dict[int, _Slot]


class Route:
    """`matches` are the payload's loops to find first, each with the handle that it is to have."""

    def __init__(self, source: Schedule, end: Schedule, programs: Mapping[str, Program]) -> None:
        self._source, self._end, self._programs = source, end, dict(programs)
        self._nests = end.tree().children
        self._after_fusing: dict[tuple[str, ...], tuple[Program, int]] = {}
        for nest in end.tree().children:
            self._defer_tiling(nest)
        self.matches: list[tuple[Path, str]] = []
        self.lines: list[Line] = []
        self.sets: dict[str, int] = {}
        self.unlooped: list[str] = []
        """Statements at the top level that have to move, which only loops can."""
        self._children(source.tree(), self._end.tree())

    def _defer_tiling(self, nest: Loop | Statement) -> None:
        """Tile a nest whole where that can be: the correction then sees the band that is tiled."""
        names, shared = _names(nest), _shared_loops(nest)
        cuts = [
            next((k for k, (move, _) in enumerate(own) if isinstance(move, Cut)), len(own))
            for own in map(self._programs.__getitem__, names)
        ]
        late, *others = (self._programs[name][k:] for name, k in zip(names, cuts, strict=True))
        if not late or late[0][0].level or any(other != late for other in others):
            return
        tiles = sum(len(move.sizes) for move, _ in late if isinstance(move, Cut))
        if any(move.reach > shared - tiles * isinstance(move, Cut) for move, _ in late):
            return
        self._after_fusing[names] = late, shared - tiles
        self._programs |= {n: self._programs[n][:k] for n, k in zip(names, cuts, strict=True)}
        self._end = self._end.with_statements(
            s.placed(s.alpha[tiles:], (s.beta[0], *s.beta[1 + tiles :])) if s.name in names else s
            for s in self._end
        )

    def _children(self, loop: Loop, target: Loop) -> None:
        """Make the children of a loop those of the target's loop with the same statements."""
        level = len(loop.path)
        wanted = {_names(child): child for child in target.children}
        groups: list[_Group] = []
        for child in loop.children:
            names, twin = _names(child), wanted.get(_names(child))
            if isinstance(child, Statement):
                groups.append(_Group(names, {}))
            elif isinstance(twin, Loop) and (common := self._in_common(names, level)) is not None:
                groups.append(group := self._group(list(child.statements), level))
                self._transform(group, common)
                self._programs |= {name: self._programs[name][len(common) :] for name in names}
                self._children(child, twin)
            else:
                groups += self._distributed(child)
        ranked = sorted(groups, key=lambda group: self._end[group.names[0]].beta)
        if ranked != groups:
            self._reorder(groups, ranked)
        for child in target.children:
            fused = self._fuse([g for g in ranked if g.names[0] in _names(child)], level, level)
            if not level and fused.names in self._after_fusing:
                late, depth = self._after_fusing[fused.names]
                fused.slots = {0: fused.slots[0]} | {k: _Slot(None, False) for k in range(1, depth)}
                self._transform(fused, late)
            if not level:
                self._mark(fused, next(n for n in self._nests if _names(n) == _names(child)))

    def _mark(self, group: _Group, nest: Loop | Statement) -> None:
        loops = [*nest.loops()] if isinstance(nest, Loop) else []
        slots = [group.slots[0]] if loops else []
        if any(loop.marks for loop in loops[1:]):
            comment = f"tile nothing, to get handles to the loops of {listing(group.names)}"
            results = self._emit("tile", slots, len(loops), comment, tile_sizes=[1])
            slots = [_Slot(None, True, result) for result in results]
        for loop, slot in zip(loops, slots, strict=False):
            for mark in loop.marks:
                factor = {"factor": mark.factor} if mark.kind == UNROLL else {}
                comment = f"{mark}: {loop_of(loop.statements, loop.level)}"
                self._thread(mark.kind, [slot], comment, **factor)

    def _in_common(self, names: Iterable[str], level: int) -> Program | None:
        """The moves up to the last that touches a loop, if all its statements have just those."""
        heads = []
        for program in map(self._programs.__getitem__, names):
            touching = [k for k, (move, _) in enumerate(program, 1) if _outermost(move) <= level]
            heads.append(program[: max(touching, default=0)])
        moves = [[move for move, _ in head] for head in heads]
        is_common = all(own == moves[0] for own in moves)
        is_plain = all(not isinstance(m, Cut) and _outermost(m) == level for m in moves[0])
        return heads[0] if is_common and is_plain else None

    def _distributed(self, loop: Loop) -> list[_Group]:
        members: list[list[Statement]] = []
        for statement in loop.statements:
            if members and self._fare_alike(members[-1][-1], statement):
                members[-1].append(statement)
            else:
                members.append([statement])
        groups = [self._group(statements, loop.level) for statements in members]
        if len(groups) > 1:
            self.sets |= {name: k for k, group in enumerate(groups) for name in group.names}
            whole = _Slot(loop.path, True)
            parts = "; ".join(listing(group.names) for group in groups)
            results = self._emit("distribute", [whole], len(groups), f"a nest each for {parts}")
            for group, result in zip(groups, results, strict=True):
                group.slots[loop.level] = _Slot(None, True, result)
        for group in groups:
            self._transform(group, self._programs[group.names[0]])
        return groups

    def _fare_alike(self, one: Statement, other: Statement) -> bool:
        """Whether they have the same moves, and stay neighbours in the loops that they share."""
        moves = [[move for move, _ in self._programs[s.name]] for s in (one, other)]
        order, ends = (
            [s.name for s in self._end.beneath(())],
            (self._end[one.name], self._end[other.name]),
        )
        shared = shared_loops(one.beta, other.beta)
        for cut in (move for move in moves[0] if isinstance(move, Cut)):
            shared += len(cut.sizes) * (cut.reach <= shared)
        stay_together = order.index(other.name) == order.index(one.name) + 1
        return (
            moves[0] == moves[1]
            and stay_together
            and shared == shared_loops(*(s.beta for s in ends))
        )

    def _group(self, members: list[Statement], start: int) -> _Group:
        paths = {level: members[0].beta[: level + 1] for level in range(start, members[0].depth)}
        slots = {k: _Slot(path, self._source.beneath(path) == members) for k, path in paths.items()}
        return _Group(tuple(statement.name for statement in members), slots)

    def _transform(self, group: _Group, program: Program) -> None:
        for move, index in program:
            origin = f"step {index + 1}, for {listing(group.names)}"
            if isinstance(move, Swap):
                self._swap(group, move, origin)
            elif isinstance(move, Add):
                self._skew(group, move, origin)
            else:
                self._tile(group, move, origin)

    def _swap(self, group: _Group, move: Swap, origin: str) -> None:
        """A reorder applies to the statements of its second handle."""
        slots, outer, inner = group.slots, move.level, move.other
        if not slots[inner].own and (outer == min(slots) or not slots[outer].own):
            self._take_handles(group)
        pair = sorted((slots[outer], slots[inner]), key=lambda slot: slot.own)
        self._thread("reorder", pair, f"{origin}: swap loops {outer + 1} and {inner + 1}")
        slots[outer], slots[inner] = slots[inner], slots[outer]

    def _skew(self, group: _Group, move: Add, origin: str) -> None:
        """A skew applies to the statements of its outer handle."""
        if not group.slots[min(move.level, move.other)].own:
            self._take_handles(group)
        times = "" if move.factor == 1 else f"{move.factor} times "
        comment = f"{origin}: add {times}loop {move.other + 1} to loop {move.level + 1}"
        pair = [group.slots[move.level], group.slots[move.other]]
        self._thread("skew", pair, comment, by=move.factor)

    def _take_handles(self, group: _Group) -> None:
        comment = f"tile nothing, to get handles to the inner loops of {listing(group.names)} alone"
        self._retile(group, min(group.slots), [1], comment)

    def _tile(self, group: _Group, move: Cut, origin: str) -> None:
        start = max(k for k, slot in group.slots.items() if k <= move.level and slot.own)
        comment = f"{origin}: tile by {'×'.join(map(str, move.sizes))}"
        self._retile(group, start, [*[1] * (move.level - start), *move.sizes], comment)

    def _retile(self, group: _Group, start: int, sizes: list[int], comment: str) -> None:
        slots = group.slots
        count = max(slots) + 1 - start + sum(size > 1 for size in sizes)
        results = self._emit("tile", [slots[start]], count, comment, tile_sizes=sizes)
        slots.update((start + k, _Slot(None, True, result)) for k, result in enumerate(results))

    def _reorder(self, groups: list[_Group], ranked: list[_Group]) -> None:
        moved = [k for k, group in enumerate(groups) if group is not ranked[k]]
        span = groups[moved[0] : moved[-1] + 1]
        self.unlooped += (group.names[0] for group in span if not group.slots)
        if not self.unlooped:
            order = "; ".join(listing(group.names) for group in ranked if group in span)
            places = [ranked.index(group) for group in span]
            slots = [group.slots[0] for group in span]
            self._thread("block_reorder", slots, f"run the nests as {order}", permutation=places)

    def _fuse(self, groups: Sequence[_Group], level: int, start: int) -> _Group:
        """Join groups that share the target's loops down to `level`, the innermost joints first."""
        if len(groups) == 1:
            return groups[0]
        parts = groupby(groups, lambda group: self._end[group.names[0]].beta[level + 1])
        first, *others = [self._fuse(list(part), level + 1, start) for _, part in parts]
        for other in others:
            depth = level + 1 - start
            comment = f"fuse {listing(first.names)} with {listing(other.names)}, {depth} deep"
            slots = [first.slots[start], other.slots[start]]
            (fused,) = self._emit("fuse", slots, 1, comment, at=depth)
            first = _Group(first.names + other.names, {start: _Slot(None, True, fused)})
        return first

    def _thread(self, kind: str, slots: list[_Slot], comment: str, **attributes: Any) -> None:
        """An op that uses up its handles, and gives a new one for each."""
        results = self._emit(kind, slots, len(slots), comment, **attributes)
        for slot, result in zip(slots, results, strict=True):
            slot.handle = result

    def _emit(
        self, kind: str, slots: list[_Slot], count: int, comment: str, **attributes: Any
    ) -> tuple[str, ...]:
        for slot in slots:
            if not slot.handle and slot.path is not None:
                slot.handle = f"%loop{len(self.matches)}"
                self.matches.append((slot.path, slot.handle))
        name = f"%{len(self.lines)}"
        results = (name,) if count == 1 else tuple(f"{name}#{k}" for k in range(count))
        self.lines.append(Line(kind, tuple(s.handle for s in slots), results, comment, attributes))
        return results


def _outermost(move: LoopMove) -> int:
    return move.level if isinstance(move, Cut) else min(move.level, move.other)


def _shared_loops(node: Loop | Statement) -> int:
    if isinstance(node, Statement):
        return 0
    return 1 if node.children[1:] else 1 + _shared_loops(node.children[0])


def _names(node: Loop | Statement) -> tuple[str, ...]:
    return (node.name,) if isinstance(node, Statement) else tuple(s.name for s in node.statements)
