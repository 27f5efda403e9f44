"""What `report --native` adds to a row: the verdict of `verify --native`."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from recover.api.outcomes import Judged, runnable
from recover.poly.scop.options import ReadOptions
from recover.report.suite import Case
from recover.support.errors import RecoverError


class Native(NamedTuple):
    """How to run the pairs."""

    extents: Mapping[str, str]


class Run(NamedTuple):
    """`verdict` is `tested`, `wrong` or `failed`, or empty if the proof or the witness stands."""

    verdict: str
    message: str
    agrees: bool | None = None
    notes: tuple[str, ...] = ()


def run_of(judged: Judged, case: Case, native: Native | None, options: ReadOptions) -> Run | None:
    if native is None:
        return None
    from recover.api.verify import verify_all

    try:
        # Each extent is for the programs that have a pointer of its name.
        texts = runnable(case.source, case.target)
        words = set(re.findall(r"\w+", texts[0].content)) if texts else set()
        extents = {name: formula for name, formula in native.extents.items() if name in words}
        [verdict] = verify_all([judged], case.source, case.target, True, extents, options)
    except RecoverError as error:
        return Run("failed", str(error))
    if (check := verdict.native) is None:
        return Run("", "there was no run", None, verdict.notes)
    if verdict.mismatch or verdict.violations or (verdict.proved and verdict.passed):
        word = ""
    else:
        word = "tested" if verdict else "wrong"
    doubts = [f"no proof: {verdict.doubt}"] if verdict.doubt else []
    return Run(word, str(check), check.agrees, (*verdict.notes, *check.notes, *doubts))
