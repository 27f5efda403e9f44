"""What a report knows of each pair, and of two targets of one kernel."""

import time
from collections import Counter
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from typing import Any

from recover.analysis.effects import Effects
from recover.analysis.summary.contrast import differences
from recover.analysis.summary.nests import NestSummary
from recover.api.changes import load_outcomes
from recover.api.diff import diff_pair
from recover.api.inputs import DEFAULTS, load_text, program_text
from recover.api.outcomes import Unpaired
from recover.poly.schedule import Schedule
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.legality import Legality
from recover.poly.scop.mismatch import Mismatch, MismatchError
from recover.poly.scop.options import ReadOptions
from recover.report.suite import Case
from recover.report.texts import Listing, listings
from recover.report.walkthrough import walkthrough
from recover.report.witnesses import mismatch_text
from recover.support.errors import RecoverError
from recover.system.clusters import Client
from recover.system.workers import run_all
from recover.transform.steps import PRIMITIVES, Step

KINDS = tuple(primitive.__name__ for primitive in PRIMITIVES)
MOST_CONTRASTED = 16
"""Comparing targets two by two is quadratic, so only a kernel's first targets take part."""


@dataclass(frozen=True)
class Settings:
    exact: bool = False
    effort: int = 1
    options: ReadOptions = DEFAULTS
    with_walkthrough: bool = False


@dataclass(frozen=True)
class Entry:
    """One row of a report. With an `error`, there is no script.

    If the target is a program that is wrong, the error is its `mismatch` in words.
    """

    kernel: str
    target: str
    seconds: float
    error: str = ""
    steps: tuple[Step, ...] = ()
    lower_bound: int = 0
    same_order: bool = False
    legality: Legality = field(default_factory=Legality)
    effects: Effects | None = None
    end: Schedule | None = None
    notes: tuple[str, ...] = ()
    walkthrough: dict[str, Any] | None = None
    mismatch: Mismatch | None = None
    witness: str = ""
    """The mismatch as `verify` sets it out."""
    summary: tuple[NestSummary, ...] = ()
    listings: tuple[Listing, ...] = ()
    """For a page, if both sides are programs."""

    @property
    def kinds(self) -> dict[str, int]:
        counts = Counter(step.kind for step in self.steps)
        return {kind: counts[kind] for kind in KINDS if kind in counts}

    @property
    def verdict(self) -> str:
        if self.mismatch:
            return "wrong"
        return "failed" if self.error else self.legality.word

    @property
    def parallel_gained(self) -> int | None:
        return len(self.effects.became_parallel) if self.effects else None

    @property
    def is_shortest(self) -> bool:
        return not self.error and len(self.steps) == self.lower_bound


def compare(
    cases: Sequence[Case],
    settings: Settings,
    jobs: int | None,
    timeout: float | None,
    cluster: Client | None = None,
) -> Generator[tuple[int, list[Entry]], None, None]:
    """Each case's position and its entries, one for each SCoP, as the workers finish them."""
    work = partial(entries_of, settings=settings)
    sent = map(_with_texts, cases) if cluster else cases
    stream = run_all(work, sent, executor=cluster, jobs=jobs, timeout=timeout, ordered=False)
    with closing(stream) as outcomes:
        for outcome in outcomes:
            case = cases[outcome.index]
            failed = Entry(case.kernel, case.label, outcome.seconds, str(outcome.error))
            yield outcome.index, outcome.result or [failed]


def _with_texts(case: Case) -> Case:
    """Another machine has not our files. One that cannot be read is left to fail there."""
    with suppress(RecoverError):
        target = None if case.target is None else load_text(case.target)
        return replace(case, source=load_text(case.source), target=target)
    return case


def _with_listings(entry: Entry, case: Case, kernel: Kernel | None, settings: Settings) -> Entry:
    target = program_text(case.target) if settings.with_walkthrough else None
    if not target or not (source := program_text(case.source)):
        return entry
    witness = entry.mismatch or next(iter(entry.legality.violations), None)
    return replace(entry, listings=listings(source, target, kernel, witness))


def _unpaired(entry: Entry, outcome: Unpaired) -> Entry:
    if not isinstance(outcome.error, MismatchError):
        return entry
    mismatch, kernel = outcome.error.mismatch, outcome.kernel or Kernel("", Schedule((), ()))
    return replace(entry, mismatch=mismatch, witness=mismatch_text(mismatch, kernel))


def entries_of(case: Case, settings: Settings) -> list[Entry]:
    start = time.perf_counter()
    pairs = load_outcomes(case.source, case.target, None, settings.options)
    reading = (time.perf_counter() - start) / len(pairs)
    entries = []
    for number, pair in enumerate(pairs, 1):
        kernel = f"{case.kernel} #{number}" if pairs[1:] else case.kernel
        if isinstance(pair, Unpaired):
            entries.append(_unpaired(Entry(kernel, case.label, reading, str(pair.error)), pair))
            continue
        start = time.perf_counter()
        result = diff_pair(pair, exact=settings.exact, effort=settings.effort)
        seconds = reading + time.perf_counter() - start
        entries.append(
            Entry(
                kernel=kernel,
                target=case.label,
                seconds=seconds,
                steps=tuple(result.script),
                lower_bound=result.lower_bound,
                same_order=result.same_order,
                legality=result.legality,
                effects=result.effects,
                end=result.end,
                summary=result.summary,
                notes=(*result.notes, *map(str, filter(None, [result.legality.doubt]))),
                walkthrough=walkthrough(result) if settings.with_walkthrough else None,
            )
        )
    both = zip(entries, pairs, strict=True)
    return [_with_listings(entry, case, pair.kernel, settings) for entry, pair in both]


@dataclass(frozen=True, slots=True)
class Contrast:
    """Two targets of one kernel. They agree if they have the same real loops and one order."""

    kernel: str
    first: str
    second: str
    differences: tuple[str, ...]

    @property
    def agree(self) -> bool:
        return not self.differences

    @property
    def difference(self) -> str:
        return "; ".join(self.differences)


def contrasts_of(entries: Iterable[Entry]) -> list[Contrast]:
    by_kernel: dict[str, list[tuple[str, Schedule]]] = {}
    for entry in entries:
        if entry.end is not None:
            by_kernel.setdefault(entry.kernel, []).append((entry.target, entry.end))
    return [
        Contrast(kernel, first, second, tuple(differences(one, other)))
        for kernel, ends in by_kernel.items()
        for (first, one), (second, other) in combinations(ends[:MOST_CONTRASTED], 2)
    ]


@dataclass(frozen=True)
class Report:
    title: str
    entries: Sequence[Entry]
    contrasts: Sequence[Contrast]
    exact: bool = False
    missing: int = 0
    """The number of pairs that an interrupted run did not get to."""

    @staticmethod
    def of(title: str, entries: Sequence[Entry], exact: bool = False, missing: int = 0) -> "Report":
        return Report(title, entries, contrasts_of(entries), exact, missing)

    @property
    def done(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.error]

    def count(self, verdict: str) -> int:
        return sum(entry.verdict == verdict for entry in self.entries)

    def by_target(self) -> dict[str, list[Entry]]:
        groups: dict[str, list[Entry]] = {}
        for entry in self.done:
            groups.setdefault(entry.target, []).append(entry)
        return groups

    def by_two_targets(self) -> dict[tuple[str, str], list[Contrast]]:
        groups: dict[tuple[str, str], list[Contrast]] = {}
        for contrast in self.contrasts:
            groups.setdefault((contrast.first, contrast.second), []).append(contrast)
        return dict(sorted(groups.items()))
