"""What changed between two reports, each given as its JSON, in Markdown for a pull request."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import Differ
from typing import Any, NamedTuple

from recover.analysis.summary.contrast import differences
from recover.api.diff import diff
from recover.report import JSON_VERSION
from recover.report.console import counted, printable
from recover.report.diff import summary_lines
from recover.report.summary import first_line
from recover.report.tables import Table, markdown_text
from recover.support.errors import InputError, Location, RecoverError, Text
from recover.support.phrases import listing

MOST_SHOWN = 40
"""Changes that get their steps: a comment on a pull request holds 65,536 characters."""


@dataclass(frozen=True)
class Finding:
    """What a report says of one pair. One from release 0.1.0 has no `schedule`."""

    kernel: str
    target: str
    verdict: str
    problem: str
    script: tuple[str, ...] | None
    schedule: str | None


class Results(NamedTuple):
    findings: Sequence[Finding]
    unpaired: Sequence[str] = ()
    """The files that belong to no pair."""


@dataclass(frozen=True)
class Difference:
    """`steps` lead from the old schedule to the new. `lines` compare the two scripts instead."""

    old: Finding | None
    new: Finding | None
    what: str
    steps: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, str]:
        own = self.new or self.old
        assert own
        return own.kernel, own.target

    @property
    def verdicts(self) -> str:
        return " → ".join(dict.fromkeys(side.verdict for side in (self.old, self.new) if side))


def stored_report(text: Text) -> Mapping[str, Any]:
    place = Location(text.name)
    try:
        report = json.loads(text.content)
    except (json.JSONDecodeError, RecursionError) as error:
        cause = "this is neither a folder nor the output of 'recover report --format json'"
        raise text.error(cause, getattr(error, "pos", 0)) from None
    if not isinstance(report, dict) or not isinstance(report.get("pairs"), list):
        raise InputError("this JSON is no report: it has no list of 'pairs'", place)
    if report.get("version") != JSON_VERSION:
        raise InputError(f"this report is of version {report.get('version')}, not 1", place)
    if report.get("missing"):
        raise InputError("this report was interrupted, and lacks some pairs", place)
    for number, pair in enumerate(report["pairs"], 1):
        if not _is_sound(pair):
            raise InputError(f"pair {number} of this report is damaged", place)
    unpaired = report.get("unpaired", [])
    if not isinstance(unpaired, list) or not all(isinstance(name, str) for name in unpaired):
        raise InputError("the list of unpaired files in this report is damaged", place)
    return report


def _is_sound(pair: object) -> bool:
    if not isinstance(pair, dict):
        return False
    names = pair.get("kernel"), pair.get("target"), pair.get("error") or pair.get("legality")
    script = pair.get("script") or []
    texts = (*names, pair.get("schedule", ""), *script) if isinstance(script, list) else (None,)
    return all(isinstance(text, str) for text in texts)


def results_of(report: Mapping[str, Any]) -> Results:
    def result(pair: Mapping[str, Any]) -> Finding:
        witness = pair.get("mismatch") or pair.get("violation")
        told = witness.get("message") if isinstance(witness, dict) else None
        if isinstance(run := pair.get("native"), dict) and run.get("agrees") is False:
            told = told or run.get("message")
        problem = first_line(str(pair.get("error") or told or pair.get("doubt") or ""))
        script = None if pair.get("script") is None else tuple(pair["script"])
        verdict = "failed" if pair.get("error") else pair["legality"]
        return Finding(
            pair["kernel"], pair["target"], verdict, problem, script, pair.get("schedule")
        )

    return Results([*map(result, report["pairs"])], report.get("unpaired", ()))


def changes(old: Sequence[Finding], new: Sequence[Finding]) -> list[Difference]:
    before, after = ({(r.kernel, r.target): r for r in side} for side in (old, new))
    found = (_change(before.get(names), after.get(names)) for names in {**after, **before})
    return sorted(filter(None, found), key=lambda change: change.names)


def _change(old: Finding | None, new: Finding | None) -> Difference | None:
    if not (old and new):
        return Difference(old, new, "new" if new else "gone", (new and new.script) or ())
    if change := _of_schedules(old, new):
        return change
    if None not in (old.script, new.script):
        return None if old.verdict == new.verdict else Difference(old, new, "the same schedule")
    # The cause of a failure names its file, which lies elsewhere on each side.
    is_same = old.verdict == new.verdict and (new.verdict == "failed" or old.problem == new.problem)
    return None if is_same else Difference(old, new, "no schedule to compare")


def _of_schedules(old: Finding, new: Finding) -> Difference | None:
    if old.script is None or new.script is None:
        return None
    if old.schedule and old.schedule == new.schedule:
        return None
    lines = (line for line in Differ().compare(old.script, new.script) if line[0] != "?")
    by_scripts = Difference(old, new, "another script", lines=tuple(lines))
    if not (old.schedule and new.schedule):
        return by_scripts if old.script != new.script else None
    try:
        found = diff(Text("old", old.schedule), Text("new", new.schedule))
    except RecoverError as error:
        return replace(by_scripts, what=f"another kernel: {first_line(error.cause)}")
    if not found.script or not any(differences(found.source, found.target)):
        return None
    what = ". ".join(": ".join(line) for line in summary_lines(found.summary))
    return Difference(old, new, what or "another order", tuple(map(str, found.script)))


def markdown(found: Sequence[Difference], results: Results) -> str:
    new, unpaired = results
    total = len({(r.kernel, r.target) for r in new} | {change.names for change in found})
    parts = [f"## {len(found) or 'None'} of {counted(total, 'schedule')} changed\n"]
    if found:
        rows = [(*change.names, change.verdicts, change.what) for change in found]
        parts.append(Table("", ("kernel", "target", "legality", "change"), rows).markdown())
    parts += (part for change in found[:MOST_SHOWN] for part in _details(change))
    if found[MOST_SHOWN:]:
        parts.append(f"The JSON has the steps of the other {len(found) - MOST_SHOWN}.\n")
    changed = {change.names for change in found}
    if still := [r for r in new if r.problem and (r.kernel, r.target) not in changed]:
        lines = (markdown_text(f"{r.kernel}, {r.target}: {r.verdict}: {r.problem}") for r in still)
        parts += ["### As before\n", "".join(f"- {line}\n" for line in lines)]
    if unpaired:
        parts.append(f"In no pair, and so not checked: {markdown_text(listing(unpaired))}\n")
    return "\n".join(parts)


def _details(change: Difference) -> Iterator[str]:
    problem = change.new.problem if change.new else ""
    if change.steps or change.lines or problem:
        yield f"### {markdown_text(', '.join(change.names))}\n"
    if change.new and problem:
        yield f"**{markdown_text(change.new.verdict)}:** {markdown_text(problem)}\n"
    if change.steps:
        yield "From the old schedule:\n" if change.old else "From the source:\n"
    elif change.lines:
        yield "The old and the new script, from the source:\n"
    if lines := change.steps or change.lines:  # An indented block has no fence to break out of.
        yield "".join(f"    {printable(line)}\n" for line in lines)


def as_json(found: Sequence[Difference]) -> dict[str, Any]:
    def entry(change: Difference) -> dict[str, Any]:
        return {
            **dict(zip(("kernel", "target"), change.names, strict=True)),
            "old": change.old.verdict if change.old else None,
            "new": change.new.verdict if change.new else None,
            "change": change.what,
            "steps": list(change.steps),
            "script_diff": list(change.lines),
        }

    return {"version": JSON_VERSION, "changes": [*map(entry, found)]}
