"""Any result of the library as the text that its command prints."""

from collections.abc import Callable
from typing import Any

from recover.api.correct import Correction
from recover.api.diff import Diff
from recover.api.inspect import Inspection
from recover.api.optimize import Optimization
from recover.api.profile import Profile
from recover.api.tune import Tuning
from recover.api.verdict import Verdict
from recover.report.console import Page
from recover.report.diff import add_diff
from recover.report.inspection import add_inspection
from recover.report.legality import add_correction, add_verdict
from recover.report.optimize import add_optimization
from recover.report.profile import add_profile
from recover.report.tune import add_tuning

_WRITERS: dict[type, Callable[[Page, Any], None]] = {
    Correction: add_correction,
    Diff: add_diff,
    Inspection: add_inspection,
    Optimization: add_optimization,
    Profile: add_profile,
    Tuning: add_tuning,
    Verdict: add_verdict,
}


def text_of(result: object) -> str:
    add = next(add for kind, add in _WRITERS.items() if isinstance(result, kind))
    add(page := Page(), result)
    return str(page).strip("\n")
