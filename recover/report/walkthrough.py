"""Everything that the HTML page shows of one script, step by step, as JSON values."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from recover.api.diff import Diff
from recover.poly.row import Row
from recover.poly.schedule import Path, Schedule, Statement
from recover.report.diff import remark
from recover.report.faults import Fault, Judge
from recover.report.nest import NestLine, nest_lines
from recover.report.picture import Window
from recover.report.side_by_side import changed_nests
from recover.report.viewpoints import windows, witness_window
from recover.support.errors import StepError, UndecidedError
from recover.transform.script import Script
from recover.transform.steps import Step, Stripmine, Tile
from recover.transform.steps.tiles import tiling

MOST_LINES = 200
MOST_WINDOWS = 4
MOST_WITNESSES = 4
DRAWN_TILE = 4


def walkthrough(result: Diff) -> dict[str, Any]:
    states = list(result.script.trace(result.source))
    judge = Judge(result.kernel)
    faults = judge.faults(result.script, states)
    drawn, pictures = _pictures(result, states, faults, judge)
    moments = []
    for k, (step, state) in enumerate(zip([None, *result.script], states, strict=True)):
        previous = states[max(k - 1, 0)]
        before, after, _ = changed_nests(previous, state)
        nest = list(islice(nest_lines(after), MOST_LINES))
        changed = _changed_paths(before, after)
        moments.append(
            {
                "step": str(step or ""),
                "kind": step.kind if step else "",
                "sentence": step.describe(previous) if step else "",
                "violation": str(fault.violation) if (fault := faults[k]) else "",
                "role": fault.role if fault else "",
                "undecided": state in judge.undecided,
                "nest": list(_marked_nest(nest, changed, judge.parallel(state))),
                "rows": list(_marked_rows(after, previous)),
                "hidden": len(state.statements) - sum(not line.is_loop for line in nest),
            }
        )
    shrunk = DRAWN_TILE if drawn != states else 0
    return {"remark": remark(result), "shrunk": shrunk, "pictures": pictures, "states": moments}


def _marked_nest(
    nest: Sequence[NestLine], changed: set[Path], parallel: Sequence[Path]
) -> Iterator[list[object]]:
    """Each line's depth, text and meaning, whether it is parallel, and whether it changed."""
    for line in nest:
        marks = int(line.path in parallel), int(line.path in changed)
        yield [line.depth, line.text, line.meaning, *marks]


def _changed_paths(before: Schedule, after: Schedule) -> set[Path]:
    """The loops and statements that a step made or, if it made none, those that it moved."""
    known = {loop for _, loop in _loops(before)}
    unknown = [(path, loop) for path, loop in _loops(after) if loop not in known]
    # A loop is counted from the outside and from the inside, and is new only on both counts.
    made = {path for path, count in Counter(path for path, _ in unknown).items() if count == 2}
    old = {s.name: s for s in before}
    made |= {s.beta for s in after if s.name not in old}
    if made:
        return made
    reshaped = {s.beta for s in after if s.depth != old[s.name].depth}
    return reshaped or {s.beta for s in after if s.beta != old[s.name].beta}


def _loops(schedule: Schedule) -> Iterator[tuple[Path, frozenset[tuple[str, Row, int]]]]:
    """Each loop twice, as its statements' rows with their levels from the outside or inside."""
    members: dict[Path, list[Statement]] = {}
    for s in schedule:
        for level in range(s.depth):
            members.setdefault(s.beta[: level + 1], []).append(s)
    for path, own in members.items():
        level = len(path) - 1
        yield path, frozenset((s.whole, s.alpha[level], level) for s in own)
        yield path, frozenset((s.whole, s.alpha[level], level - s.depth) for s in own)


def _marked_rows(state: Schedule, earlier: Schedule) -> Iterator[list[object]]:
    """Each statement's name and 2d+1 entries, and the positions that changed."""
    before = {s.name: s for s in earlier}
    for s in state.statements[:MOST_LINES]:
        entries = [row.text(s.iterators) for row in s.vector]
        yield [s.name, entries, _changed_entries(s, before.get(s.name))]


def _changed_entries(s: Statement, old: Statement | None) -> list[int]:
    new, previous = s.vector, old.vector if old else ()
    if len(new) <= len(previous) or not previous:
        changed = [k for k, row in enumerate(new) if previous[k : k + 1] != (row,)]
        return changed or [len(new) - 1] * (len(new) < len(previous))
    # Loops were inserted, and what follows them has only moved along.
    start = next((k for k, row in enumerate(previous) if row != new[k]), len(previous))
    return list(range(start, start + len(new) - len(previous)))


def _pictures(
    result: Diff, states: list[Schedule], faults: list[Fault | None], judge: Judge
) -> tuple[list[Schedule], list[dict[str, Any]]]:
    """The schedules that are drawn, and the windows on them."""
    drawn, witnesses = states, [fault.violation if fault else None for fault in faults]
    if (small := _with_small_tiles(result, states)) != states:
        alike = [w and judge.like(w, state) for w, state in zip(witnesses, small, strict=True)]
        is_illegal = [*map(bool, witnesses)]
        if [*map(bool, alike)] == is_illegal == [*map(judge.is_illegal, small)]:
            drawn, witnesses = small, alike
    moments = list(zip(drawn, witnesses, strict=True))
    chosen: list[Window] = []
    with suppress(UndecidedError):
        chosen += islice(windows(result.kernel, drawn[-1]), MOST_WINDOWS)
        most = len(chosen) + MOST_WITNESSES
        for state, witness in reversed(moments):
            if witness and len(chosen) < most and not any(w.broken(state, witness) for w in chosen):
                chosen.append(witness_window(result.kernel, state, witness))
    return drawn, [
        {"space": window.space(), "frames": [window.frame(*moment) for moment in moments]}
        for window in chosen
        if window.space()["points"]
    ]


def _with_small_tiles(result: Diff, states: list[Schedule]) -> list[Schedule]:
    """The script's schedules if its tiles were small enough for several to fit a window."""

    def shrunk(step: Step) -> Step:
        if not isinstance(step, Tile | Stripmine):
            return step
        sizes = step.sizes if isinstance(step, Tile) else [step.size]
        return tiling(step.beta, [min(size, DRAWN_TILE) for size in sizes])

    try:
        return list(Script([shrunk(step) for step in result.script]).trace(states[0]))
    except StepError:
        return states
