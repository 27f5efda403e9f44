"""Everything that the HTML page shows of one script, step by step, as JSON values."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

from recover.analysis.dependences import Dependences
from recover.analysis.findings import Violation
from recover.api.diff import Diff
from recover.model.errors import StepError, UndecidedError
from recover.model.schedule import Path, Schedule, Statement
from recover.model.script import Script
from recover.model.steps import Step, Stripmine, Tile
from recover.model.steps.tiles import tiling
from recover.report.diff import remark
from recover.report.nest import NestLine, nest_lines
from recover.report.picture import Window
from recover.report.viewpoints import windows, witness_window

MOST_LINES = 200
MOST_WINDOWS = 4
MOST_WITNESSES = 2
DRAWN_TILE = 4


def walkthrough(result: Diff) -> dict[str, Any]:
    states = list(result.script.trace(result.source))
    judge = _Judge(result)
    violations = [judge.violation(state) for state in states]
    shown = [_shown(state, result.source) for state in states] if _is_long(result) else states
    nests = [list(islice(nest_lines(state), MOST_LINES)) for state in shown]
    steps = [None, *result.script]
    drawn, pictures = _pictures(result, states, violations, judge)
    return {
        "remark": remark(result),
        "shrunk": DRAWN_TILE if drawn != states else 0,
        "pictures": pictures,
        "states": [
            {
                "step": str(step or ""),
                "kind": step.kind if step else "",
                "sentence": step.describe(states[k - 1]) if step else "",
                "violation": str(violations[k] or ""),
                "nest": list(_marked_nest(nests[k], nests[max(k - 1, 0)], judge.parallel(state))),
                "rows": list(_marked_rows(shown[k], states[max(k - 1, 0)])),
                "hidden": len(state.statements) - sum(not line.is_loop for line in nests[k]),
                "undecided": state in judge.undecided,
            }
            for k, (step, state) in enumerate(zip(steps, states, strict=True))
        ],
    }


def _is_long(result: Diff) -> bool:
    return len(result.source.statements) > MOST_LINES // 4


def _shown(state: Schedule, source: Schedule) -> Schedule:
    """Of a long program, the first statements that no longer have their own loops."""
    original = {s.name: (s.alpha, s.beta[1:]) for s in source}
    changed = {s.beta[0] for s in state if original.get(s.name) != (s.alpha, s.beta[1:])}
    chosen = [s for s in state.beneath(()) if s.beta[0] in changed or not changed]
    return state.with_statements(chosen[: MOST_LINES // 4])


class _Judge:
    """Legality and parallel loops, as far as the kernel tells and isl can decide."""

    def __init__(self, result: Diff) -> None:
        self._dependences = Dependences(result.kernel) if result.kernel.has_accesses else None
        self.undecided: set[Schedule] = set()

    def violation(self, state: Schedule) -> Violation | None:
        try:
            return next(self._dependences.violations(state), None) if self._dependences else None
        except UndecidedError:
            self.undecided.add(state)
            return None

    def parallel(self, state: Schedule) -> list[Path]:
        with suppress(UndecidedError):
            if self._dependences and self._dependences.is_legal(state):
                return self._dependences.parallel_loops(state)
        return []


def _marked_nest(
    nest: Sequence[NestLine], earlier: Sequence[NestLine], parallel: Sequence[Path]
) -> Iterator[list[object]]:
    """Each line's depth, text and meaning, whether it is parallel, and whether it changed."""
    old, new = ([line.text + line.meaning for line in side] for side in (earlier, nest))
    blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    kept = {block.b + k: block.a + k for block in blocks for k in range(block.size)}
    for k, line in enumerate(nest):
        # A Fuse only removes a line, so the line that follows the gap stands for the change.
        changed = k not in kept or kept[k] != kept.get(k - 1, kept[k] - 1 if k else -1) + 1
        yield [line.depth, line.text, line.meaning, int(line.path in parallel), int(changed)]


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
    result: Diff, states: list[Schedule], violations: list[Violation | None], judge: _Judge
) -> tuple[list[Schedule], list[dict[str, Any]]]:
    """The schedules that are drawn, and the windows on them."""
    drawn = _with_small_tiles(result, states)
    witnesses = [judge.violation(state) for state in drawn] if drawn != states else violations
    if list(map(bool, witnesses)) != list(map(bool, violations)):
        drawn, witnesses = states, violations
    chosen: list[Window] = []
    with suppress(UndecidedError):
        chosen += islice(windows(result.kernel, drawn[-1]), MOST_WINDOWS)
        most = len(chosen) + MOST_WITNESSES
        for state, witness in zip(drawn[::-1], witnesses[::-1], strict=True):
            if witness and len(chosen) < most and not any(w.shows_violation(state) for w in chosen):
                chosen.append(witness_window(result.kernel, state, witness))
    return drawn, [
        {"space": window.space(), "frames": [window.frame(state) for state in drawn]}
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
