"""Two loop nests on one page."""

from itertools import islice

from recover.poly.schedule import Loop, Schedule
from recover.report.console import Line, Page, counted
from recover.report.nest import nest_lines

_MARGIN = 2
_GUTTER = 3
_MOST_NEST_LINES = 120
_LONG_PROGRAM = 50


def add_nests(page: Page, before: Schedule, after: Schedule) -> None:
    """Both nests side by side, with as much detail as fits; else one above the other."""
    before, after, hidden = changed_nests(before, after)
    domains = before.has_domains
    blocks = _blocks(before, after, domains)
    is_added = _side_by_side(page, *blocks)
    if domains and not is_added:
        bare = _blocks(before, after, domains=False)
        is_added = _side_by_side(page, *bare)
        if is_added or any(page.measure(line) > page.width for block in blocks for line in block):
            blocks, domains = bare, False
    if not is_added:
        _one_above_the_other(page, blocks)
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


def _one_above_the_other(page: Page, blocks: list[list[Line]]) -> None:
    for block in blocks:
        page.gap()
        for line in block:
            page.add(*line, hang=len(line[0][0]) + 4)


def _blocks(before: Schedule, after: Schedule, domains: bool) -> list[list[Line]]:
    return [_block("before", before, domains), _block("after", after, domains)]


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


def changed_nests(before: Schedule, after: Schedule) -> tuple[Schedule, Schedule, int]:
    """A long program without the outer nests that stay as they are, and their statement count."""
    if len(before.statements) <= _LONG_PROGRAM:
        return before, after, 0
    from difflib import SequenceMatcher

    old, new = _outer_nests(before), _outer_nests(after)
    blocks = SequenceMatcher(None, old, new, autojunk=False).get_matching_blocks()
    hidden = {name for a, _, size in blocks for nest in old[a : a + size] for name, _ in nest}
    if len(hidden) == len(before.statements):
        return before, after, 0
    before, after = (
        side.with_statements(s for s in side if s.name not in hidden) for side in (before, after)
    )
    return before, after, len(hidden)


def _outer_nests(schedule: Schedule) -> list[tuple[tuple[str, object], ...]]:
    groups = (c.statements if isinstance(c, Loop) else (c,) for c in schedule.tree().children)
    return [tuple((s.name, (s.alpha, s.beta[1:], s.cuts)) for s in group) for group in groups]
