"""What `report --native` adds to a row: the verdict of `verify --native`."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

from recover.api.inputs import load_text
from recover.api.outcomes import Judged, runnable
from recover.api.verify import Size, verify_all
from recover.poly.scop.options import ReadOptions
from recover.report.suite import Case
from recover.support.errors import RecoverError

_Value = TypeVar("_Value")


class Native(NamedTuple):
    """How to run the pairs."""

    extents: Mapping[str, str]
    sizes: Sequence[Size]
    libs: Sequence[str]


class Run(NamedTuple):
    """`verdict` is `tested`, `wrong` or `failed`, or empty if the run changes nothing."""

    verdict: str
    message: str
    agrees: bool | None = None
    notes: tuple[str, ...] = ()


def run_of(judged: Judged, case: Case, native: Native | None, options: ReadOptions) -> Run | None:
    if native is None:
        return None
    try:
        # An extent or a size is for the sources that have its name, and libraries are for programs.
        are_programs = runnable(case.source, case.target) is not None
        words = set(re.findall(r"\w+", load_text(case.source).content))
        sizes = (own if isinstance(own, int) else _among(words, own) for own in native.sizes)
        [verdict] = verify_all(
            [judged],
            case.source,
            case.target,
            native=True,
            extents=_among(words, native.extents) if are_programs else {},
            options=options,
            sizes=[own for own in sizes if own != {}],
            libs=native.libs if are_programs else (),
        )
    except RecoverError as error:
        return Run("failed", str(error))
    if (check := verdict.native) is None:
        return Run("", "there was no run", None, verdict.notes)
    if not verdict.passed:
        word = "" if verdict.mismatch or verdict.violations else "wrong"
    else:  # Without accesses, a run of two schedules only counts their instances.
        word = "tested" if are_programs and not verdict.proved else ""
    doubts = [f"no proof: {verdict.doubt}"] if verdict.doubt else []
    if word == "tested":
        doubts += [f"the test assumes that {each}" for each in verdict.assumptions]
    return Run(word, str(check), check.agrees, (*verdict.notes, *check.notes, *doubts))


def _among(names: set[str], values: Mapping[str, _Value]) -> dict[str, _Value]:
    return {name: value for name, value in values.items() if name in names}
