"""A recovered script, for people and for programs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from recover.api.diff import Diff
from recover.poly.schedule import Schedule
from recover.poly.scop.assumptions import Assumption
from recover.poly.scop.legality import Legality
from recover.poly.scop.mismatch import Mismatch
from recover.report import JSON_VERSION
from recover.report.console import Page, counted
from recover.report.proofs import add_assumptions, proof_json, violation_json
from recover.report.side_by_side import add_nests
from recover.report.witnesses import add_place, mismatch_json
from recover.support.phrases import listing
from recover.transform.script import Script
from recover.transform.steps import MARKINGS

if TYPE_CHECKING:
    from recover.analysis.effects import Effects
    from recover.analysis.summary.nests import NestSummary

REACH = {"remainders": " for the main loops", "nearest": " to the nearest order"}
"""What follows the number of steps, by the script's fit."""
_WIDEST_STEP = 34
_MOST_LOOPS = 6
_MOST_TRACED = 20
_MOST_NESTS = 12
_EFFECTS = {
    "became_parallel": ("now parallel", "good"),
    "became_tileable": ("now tileable", "good"),
    "ceased_parallel": ("no longer parallel", "warning"),
    "ceased_tileable": ("no longer tileable", "warning"),
}


def effect_sentences(effects: Effects | None) -> Iterator[tuple[str, str, str]]:
    """A label, its style, and the loops that it holds for."""
    for effect, (label, style) in _EFFECTS.items():
        if loops := getattr(effects, effect, ()):
            more = [f"{len(loops) - _MOST_LOOPS} more"] if loops[_MOST_LOOPS:] else []
            yield label, style, "; ".join([*map(str, loops[:_MOST_LOOPS]), *more])


def summary_lines(nests: Sequence[NestSummary]) -> list[tuple[str, str]]:
    """Some statements, and what became of them. Those that stay as they were come last, as one."""
    changed = [(listing(n.statements), "; ".join(n.changes)) for n in nests if n.changes]
    if changed[_MOST_NESTS + 1 :]:
        changed[_MOST_NESTS:] = [("others", f"{len(changed) - _MOST_NESTS} more nests change")]
    kept = [name for nest in nests if not nest.changes for name in nest.statements]
    return [*changed, (listing(kept), "unchanged")] if changed and kept else changed


def summary_json(nests: Sequence[NestSummary]) -> list[dict[str, Any]]:
    return [{"statements": list(n.statements), "changes": list(n.changes)} for n in nests]


def legality_json(legality: Legality, effects: Effects | None) -> dict[str, Any]:
    violation = next(iter(legality.violations), None)
    document = {
        **proof_json(legality.legal, legality.violations, legality.assumptions),
        "legality": legality.word,
        "violation": violation and violation_json(violation),
        "doubt": legality.doubt and str(legality.doubt),
    }
    for effect in _EFFECTS:
        document[effect] = [
            {"path": list(own.path), "loops": own.names, "statements": own.statements}
            for own in getattr(effects, effect, ())
        ]
    return document


def wrong_json(mismatch: Mismatch, assumptions: tuple[Assumption, ...] = ()) -> dict[str, Any]:
    """In place of a script and its legality, for a program that does other work."""
    return {
        "script": None,
        **legality_json(Legality(False, (), assumptions), None),
        "legality": "wrong",
        "reason": mismatch.reason,
        "mismatch": mismatch_json(mismatch),
    }


def as_json(result: Diff) -> dict[str, Any]:
    document = {
        "version": JSON_VERSION,
        "name": result.kernel.name,
        "parameters": list(result.source.parameters),
        "statements": list(result.source.names),
        "summary": summary_json(result.summary),
        "script": None if result.fit == "none" else [str(step) for step in result.script],
        "fit": str(result.fit),
        "shortfall": result.shortfall or None,
        "branch": result.branch or None,
        "lower_bound": result.lower_bound,
        "verified": result.verified,
        "same_order": result.same_order,
        "has_domains": result.source.has_domains,
        **legality_json(result.legality, result.effects),
        "notes": list(result.notes),
    }
    if (legal_after := _legal_after(result)) is not None:
        document["legal_after"] = list(legal_after)
    return document


def _legal_after(result: Diff) -> Sequence[bool] | None:
    """What a `LegalDiff` adds. Importing that class would slow down every other diff."""
    return getattr(result, "legal_after", None)


def _is_by_values(result: Diff) -> bool:
    """Whether the target has other statements than the source."""
    pair = result._pair
    return pair is not None and pair.is_inferred and not pair.has_storage


def remark(result: Diff) -> str:
    """What to know about two schedules that run in one order."""
    if result.fit in ("remainders", "nearest") and not result.script:
        return "The main loops run in the source's order."
    if not result.same_order:
        return ""
    if result.script and _is_by_values(result):
        return ""
    if result.script and all(isinstance(step, MARKINGS) for step in result.script):
        return "Only the marks on the loops change."
    if result.script:
        return (
            "Only the coordinates change: source and target run every instance in the same order."
        )
    if result.end == result.target and _is_by_values(result):
        return "The target keeps the source's order, and only works out its values in another way."
    if result.end == result.target:
        return "The two schedules are identical."
    return (
        "The target has the same loops and runs every instance in the same order."
        " It is only written differently; --exact shows how."
    )


def add_diff(page: Page, result: Diff, *, title: str = "", trace: bool = False) -> None:
    legality = result.legality
    _add_headline(page, result, title or result.kernel.name)
    if legality.legal:
        add_assumptions(page, legality.assumptions)
    if legality.doubt:
        page.add(("no verdict: ", "warning"), str(legality.doubt))
    if sentence := remark(result):
        page.add((sentence, "warning"), hang=0)
    if result.fit == "none":
        page.add((result.shortfall, "warning"), hang=0)
    if (lines := summary_lines(result.summary)) and (result.script or not legality.violations):
        page.gap()
        for statements, changes in lines:
            page.add((f"{statements}: ", "title"), changes, indent=2, hang=4)
    if not result.script:
        _add_witness(page, legality)
        return
    page.gap()
    illegal = [k for k, legal in enumerate(_legal_after(result) or ()) if not legal]
    add_steps(page, result.script, result.source, dict.fromkeys(illegal, ("!", "bad")), trace)
    page.gap()
    add_nests(page, result.source, result.end)
    page.gap()
    if _legal_after(result) is not None:
        _add_stepwise(page, illegal, len(result.script) - getattr(result, "shortest", 0))
    _add_witness(page, legality)
    for label, style, loops in effect_sentences(result.effects):
        page.add((f"{label}: ", style), loops)


def _add_witness(page: Page, legality: Legality) -> None:
    if legality.violations:
        page.add(("illegal: ", "bad"), legality.witness)
        first = legality.violations[0]
        for place in dict.fromkeys((first.pragma, *first.places)):
            add_place(page, place, 2)


def _add_headline(page: Page, result: Diff, title: str) -> None:
    if result.fit == "none":
        page.add(
            (f"{title}: " * bool(title) + "no script", "title"),
            "; the target is ",
            ("legal", "good"),
        )
        return
    length = "shortest possible" if result.is_shortest else f"lower bound {result.lower_bound}"
    verdicts: dict[str, list[str | tuple[str, str]]] = {
        "legal": ["; the target is ", ("legal", "good")],
        "illegal": ["; the target is ", ("illegal", "bad")],
        "undecided": ["; its legality is ", ("undecided", "warning"), " within the work limit"],
    }
    page.add(
        (f"{title}: " * bool(title) + counted(len(result.script), "step"), "title"),
        REACH.get(result.fit, ""),
        f" ({length}), " if result.script else ", ",
        ("verified by isl", "good"),
        "" if result.source.has_domains else " for all integer points",
        *verdicts.get(result.legality.word, ()),
    )


def _add_stepwise(page: Page, illegal: Sequence[int], extra: int) -> None:
    if illegal:
        page.add(("!", "bad"), " marks the steps after which the schedule is illegal")
    else:
        cost = f", which takes {counted(extra, 'more step')}" if extra > 0 else ""
        page.add(("legal after every step", "good"), cost)


def add_steps(
    page: Page,
    script: Script,
    source: Schedule,
    marks: Mapping[int, tuple[str, str]],
    trace: bool = False,
) -> None:
    """The numbered steps with their sentences. `marks` puts a styled sign in the margin of some."""
    calls, digits = [str(step) for step in script], len(str(len(script)))
    indent = digits + 4
    widest = min(_WIDEST_STEP, page.width // 2 - indent)
    start = indent + max((len(call) for call in calls if len(call) <= widest), default=0) + 3
    states = script.trace(source)
    before = next(states)
    if trace:
        page.add(("source", "faint"), indent=indent)
        _add_state(page, before, before, indent)
    for k, (step, call, after) in enumerate(zip(script, calls, states, strict=True)):
        mark, style = marks.get(k, (" ", "step"))
        head = [(mark, style), (f" {k + 1:>{digits}}  ", "faint"), (call, style)]
        sentence = page.wrap([(step.describe(before), "")], page.width - start, 2)
        if len(call) > widest:
            page.add(*head, hang=indent + 2)
        page.columns([head] if len(call) <= widest else [], sentence, start)
        if trace:
            _add_state(page, after, before, indent)
        before = after


def _add_state(page: Page, state: Schedule, previous: Schedule, indent: int) -> None:
    """The 2d+1 vectors, starred where the step changed them; in a long program, only those."""
    earlier = {s.name: (s.alpha, s.beta) for s in previous}
    is_brief = state is not previous and len(state.statements) > _MOST_TRACED
    for s in state:
        is_same = earlier.get(s.name) == (s.alpha, s.beta)
        if not (is_same and is_brief):
            line = f"{s.name}: [{' '.join(row.text(s.iterators) for row in s.vector)}]"
            page.add((f"  {line}", "faint") if is_same else f"* {line}", indent=indent, hang=6)
    page.gap()
