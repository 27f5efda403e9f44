"""What `report --check` lets through: only what it has checked, or is told to allow."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from recover.report.baseline import Finding, Results
from recover.report.console import counted
from recover.support.phrases import listing

UNPAIRED, UNCHECKED, GONE = ALLOWANCES = "unpaired", "unchecked", "gone"
_FAULTS = ("illegal", "wrong")


class Gate(NamedTuple):
    status: int
    notes: tuple[str, ...]


def gate(
    new: Results,
    old: Sequence[Finding] = (),
    allowed: Collection[str] = (),
    require_proof: bool = False,
) -> Gate:
    """1 for a target at fault, or else 2 for a gap that is not among the `allowed` kinds."""
    passing = ("legal",) if require_proof else ("legal", "tested")
    faults = [each for each in new.findings if each.verdict in _FAULTS]
    open_ = [each for each in new.findings if each.verdict not in (*passing, *_FAULTS)]
    judged = {_file(each) for each in old if each.verdict in (*passing, *_FAULTS)}
    judged -= {_file(each) for each in old if each.verdict not in (*passing, *_FAULTS)}
    lost = [each for each in open_ if _file(each) in judged]
    there = {_file(each) for each in new.findings}
    gone = [each for each in old if _file(each) not in there]
    lacking = "a proof" if require_proof else "a verdict"
    failures = [
        *_told("target", "illegal or wrong", _names(faults)),
        *_told("pair", f"without {lacking}, unlike in the baseline", _names(lost)),
    ]
    gaps = {
        UNCHECKED: _told("pair", f"without {lacking}", _names(e for e in open_ if e not in lost)),
        UNPAIRED: _told("file", "in no pair", new.unpaired),
        GONE: _told("target", "gone since the baseline", _names(gone)),
    }
    notes = []
    for kind, told in gaps.items():
        if kind in allowed:
            notes += [f"allowed: {gap}" for gap in told]
        else:
            failures += [f"{gap}; '--allow {kind}' lets that pass" for gap in told]
    if not new.findings:
        failures.append("there is no pair to check")
    if failures:
        return Gate(1 if faults else 2, (*notes, *(f"the check failed: {own}" for own in failures)))
    proved, tested = (sum(e.verdict == own for e in new.findings) for own in ("legal", "tested"))
    counts = f"{counted(proved, 'pair')} proved" + (f", {tested:,} only tested" if tested else "")
    return Gate(0, (*notes, f"the check passed: {counts}"))


def _told(noun: str, state: str, names: Sequence[str]) -> list[str]:
    return [f"{counted(len(names), noun)} {state}: {listing(names)}"] if names else []


def _names(findings: Iterable[Finding]) -> list[str]:
    return [f"{each.kernel}/{each.target}" for each in findings]


def _file(finding: Finding) -> tuple[str, str]:
    """A target has a row for each SCoP, and one row if it fails."""
    return re.sub(r" #\d+$", "", finding.kernel), finding.target
