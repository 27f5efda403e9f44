"""What `report --check` lets through."""

from collections.abc import Sequence
from typing import NamedTuple

from recover.report.baseline import Finding
from recover.report.console import counted


class Gate(NamedTuple):
    status: int
    notes: tuple[str, ...]


def gate(new: Sequence[Finding], old: Sequence[Finding] = ()) -> Gate:
    """A pair passes if it is legal, or if its source has no accesses and had none before."""
    judged = {(each.kernel, each.target) for each in old if each.verdict != "unknown"}
    others = [each for each in new if each.verdict != "legal"]
    bare = sum(
        each.verdict == "unknown" and not each.problem and (each.kernel, each.target) not in judged
        for each in others
    )
    notes = (f"{counted(bare, 'pair')} could not be checked, for want of accesses",) * bool(bare)
    if faults := sum(each.verdict in ("illegal", "wrong") for each in others):
        return Gate(1, (*notes, f"the check failed: {counted(faults, 'target')} illegal or wrong"))
    if open_ := len(others) - bare:
        return Gate(2, (*notes, f"the check failed: {counted(open_, 'pair')} without a verdict"))
    return Gate(0, notes) if new else Gate(2, ("the check failed: there is no pair to check",))
