"""A recovered script, for people and for programs."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

from recover.api.diff import Diff
from recover.model.schedule import Loop, Schedule
from recover.report.console import Line, Page
from recover.report.nest import nest_lines

JSON_VERSION = 1

_MARGIN = 2
_GUTTER = 3
_MOST_NEST_LINES = 120
_WIDEST_STEP = 34


def as_json(result: Diff) -> dict[str, Any]:
    return {
        "version": JSON_VERSION,
        "name": result.kernel.name,
        "parameters": list(result.source.parameters),
        "statements": list(result.source.names),
        "script": [str(step) for step in result.script],
        "lower_bound": result.lower_bound,
        "verified": result.verified,
        "same_order": result.same_order,
        "has_domains": result.source.has_domains,
        "notes": list(result.notes),
    }


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def remark(result: Diff) -> str:
    """What to know about two schedules that run in one order."""
    if not result.same_order:
        return ""
    if result.script:
        return (
            "Only the coordinates change: source and target run every instance in the same order."
        )
    if result.end == result.target:
        return "The two schedules are identical."
    return (
        "The target has the same loops and runs every instance in the same order."
        " It is only written differently; --exact shows how."
    )


def add_diff(page: Page, result: Diff, *, title: str = "", trace: bool = False) -> None:
    _add_headline(page, result, title or result.kernel.name)
    if sentence := remark(result):
        page.add((sentence, "warning"), hang=0)
    if result.script:
        page.gap()
        _add_steps(page, result, trace)
        page.gap()
        add_nests(page, result.source, result.end)


def _add_headline(page: Page, result: Diff, title: str) -> None:
    length = "shortest possible" if result.is_shortest else f"lower bound {result.lower_bound}"
    page.add(
        (f"{title}: " * bool(title) + counted(len(result.script), "step"), "title"),
        f" ({length}), " if result.script else ", ",
        ("verified by isl", "good"),
        "" if result.source.has_domains else " for all integer points",
    )


def _add_steps(page: Page, result: Diff, trace: bool) -> None:
    calls = [str(step) for step in result.script]
    states = list(result.script.trace(result.source))
    digits = len(str(len(calls)))
    indent = _MARGIN + digits + 2
    widest = min(_WIDEST_STEP, page.width // 2 - indent)
    start = indent + max((len(call) for call in calls if len(call) <= widest), default=0) + _GUTTER
    if trace:
        page.add(("start", "faint"), indent=indent)
        _add_state(page, states[0], states[0], indent + 2)
    for k, (step, call) in enumerate(zip(result.script, calls, strict=True)):
        head = [(f"{k + 1:>{_MARGIN + digits}}  ", "faint"), (call, "step")]
        sentence = page.wrap([(step.describe(states[k]), "")], page.width - start, 2)
        if len(call) > widest:
            page.add(*head, hang=indent + 2)
        page.columns([head] if len(call) <= widest else [], sentence, start)
        if trace:
            _add_state(page, states[k + 1], states[k], indent + 2)


def _add_state(page: Page, state: Schedule, previous: Schedule, indent: int) -> None:
    """The 2d+1 vectors, with a star at those that the step changed."""
    earlier = set(previous.statements)
    for s in state:
        line = f"{s.name}: [{' '.join(row.text(s.iterators) for row in s.vector)}]"
        page.add((f"  {line}", "faint") if s in earlier else f"* {line}", indent=indent - 2, hang=6)
    page.gap()


def add_nests(page: Page, before: Schedule, after: Schedule) -> None:
    """Both nests side by side, with as much detail as fits; else one above the other."""
    before, after, hidden = _changed_nests(before, after)
    for domains in (True, False) if before.has_domains else (False,):
        left, right = _block("before", before, domains), _block("after", after, domains)
        if _side_by_side(page, left, right):
            break
    else:
        for block in (left, right):
            page.gap()
            for line in block:
                page.add(*line, hang=len(line[0][0]) + 4)
    if hidden:
        _add_aside(page, f"… and {counted(hidden, 'statement')} in unchanged nests")
    if before.has_domains and not domains:
        _add_aside(page, f"(the domains are left out, to fit {page.width} columns)")


def _add_aside(page: Page, text: str) -> None:
    page.gap()
    page.add((text, "faint"), indent=_MARGIN)


def _side_by_side(page: Page, left: list[Line], right: list[Line]) -> bool:
    """Add both blocks if they fit, if need be without their comments."""
    bare = [[[p for p in line if "  # " not in p[0]] for line in block] for block in (left, right)]
    for first, second in ((left, right), bare):
        start = max(map(page.measure, first)) + _GUTTER - _MARGIN
        if start + max(map(page.measure, second)) <= page.width:
            page.columns(first, second, start)
            return True
    return False


def _block(title: str, schedule: Schedule, domains: bool) -> list[Line]:
    shown = list(islice(nest_lines(schedule, domains=domains), _MOST_NEST_LINES))
    block: list[Line] = [[(" " * _MARGIN, ""), (title, "title")]]
    for line in shown:
        pieces = [(" " * (_MARGIN + 2 * line.depth), "")]
        pieces += [("for", "keyword"), (line.text[3:], "")] if line.is_loop else [(line.text, "")]
        block.append(pieces + [(f"  # {line.meaning}", "faint")] * bool(line.meaning))
    if rest := len(schedule.statements) - sum(not line.is_loop for line in shown):
        block.append([(" " * _MARGIN, ""), (f"… {counted(rest, 'more statement')}", "faint")])
    return block


def _changed_nests(before: Schedule, after: Schedule) -> tuple[Schedule, Schedule, int]:
    """A long program without the nests that both sides begin and end with."""
    if len(before.statements) <= _MOST_NEST_LINES // 4:
        return before, after, 0
    old, new = _outer_nests(before), _outer_nests(after)
    hidden: set[str] = set()
    for pairs in (zip(old, new, strict=False), zip(old[::-1], new[::-1], strict=False)):
        hidden.update(_common_names(pairs))
    if len(hidden) == len(before.statements):
        return before, after, 0
    before, after = (
        side.with_statements(s for s in side if s.name not in hidden) for side in (before, after)
    )
    return before, after, len(hidden)


_Nest = Sequence[tuple[str, object]]


def _outer_nests(schedule: Schedule) -> list[_Nest]:
    groups = (c.statements if isinstance(c, Loop) else (c,) for c in schedule.tree().children)
    return [[(s.name, (s.alpha, s.beta[1:], s.cuts)) for s in group] for group in groups]


def _common_names(pairs: Iterable[tuple[_Nest, _Nest]]) -> Iterable[str]:
    for one, other in pairs:
        if one != other:
            return
        yield from (name for name, _ in one)
