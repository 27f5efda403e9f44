"""A report as one HTML page."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from recover.report import summary
from recover.report.comparison import Entry, Report
from recover.report.console import counted
from recover.report.diff import REACH, effect_sentences, summary_lines
from recover.report.html import render

FAMILIES = {
    "reorder, split, fuse": ("Reorder", "Split", "Fuse"),
    "interchange, reverse": ("Interchange", "Reverse"),
    "skew, shift, scale": ("Skew", "Reshape", "Shift", "Grain", "Densify"),
    "tile": ("Tile", "Stripmine", "Untile"),
    "embed, cut": ("Embed", "Unembed", "IndexSetSplit", "Collapse"),
    "mark": ("Parallel", "Unparallel", "Vectorize", "Unvectorize", "Unroll", "Pack", "Unpack"),
}
"""The kinds of step that share a colour."""

_TONES = {
    "legal": "good",
    **dict.fromkeys(("illegal", "wrong", "failed"), "bad"),
    **dict.fromkeys(("undecided", "tested"), "warning"),
}
_FAMILY_OF = {kind: k for k, kinds in enumerate(FAMILIES.values(), 1) for kind in kinds}


def html(report: Report) -> str:
    shared = _Shared()
    done, entries = report.done, report.entries
    data = {
        "pairs": [_pair(entry, shared) for entry in entries],
        "shared": shared.values,
        "tones": _TONES,
        "families": _FAMILY_OF,
        "contrasts": [[c.kernel, c.first, c.second, c.differences] for c in report.contrasts],
    }
    kernels = list(dict.fromkeys(entry.kernel for entry in entries))
    return render(
        "report.html",
        title=report.title,
        report=report,
        data=data,
        counted=counted,
        caveats=list(summary.caveats(report)),
        kinds_text=summary.kinds_text,
        kernels=kernels,
        targets=sorted({e.target for e in entries}) if kernels[1:] else [e.target for e in entries],
        places={(entry.kernel, entry.target): k for k, entry in enumerate(entries)},
        families=list(FAMILIES),
        bars=[sorted(Counter(_FAMILY_OF[s.kind] for s in e.steps).items()) for e in entries],
        longest=max((len(entry.steps) for entry in done), default=0) or 1,
        steps=sum(len(entry.steps) for entry in done),
        bound=sum(entry.lower_bound for entry in done),
        shortest=sum(entry.is_shortest for entry in done),
        legalities=Counter(entry.verdict for entry in entries),
        tones=_TONES,
        gained=sum(entry.parallel_gained or 0 for entry in done),
        agreement={
            order: (sum(contrast.agree for contrast in group), len(group))
            for targets, group in report.by_two_targets().items()
            for order in (targets, targets[::-1])
        },
    )


class _Shared:
    """Values that the page holds once and refers to by position: targets have much in common."""

    def __init__(self) -> None:
        self.values: list[object] = []
        self._positions: dict[str, int] = {}

    def position(self, value: object) -> int:
        position = self._positions.setdefault(json.dumps(value), len(self.values))
        if position == len(self.values):
            self.values.append(value)
        return position


def _places(entry: Entry) -> Iterator[tuple[str, str, str]]:
    """What a run showed, and the lines of the target that are at fault."""
    for violation in entry.legality.violations[:1]:
        if violation.claim:  # No step is to blame for it.
            yield "false claim", "bad", str(violation)
        for place in dict.fromkeys(filter(None, (violation.pragma, *violation.places))):
            yield f"line {place.line} of the target", "bad", place.text.strip()
    if run := entry.run:
        missed = " did not show the fault" if run.agrees and entry.problem else ""
        yield f"native check{missed}", _TONES.get(entry.verdict, "warning"), run.message


def _pair(entry: Entry, shared: _Shared) -> dict[str, Any]:
    names: dict[str, Any] = {"kernel": entry.kernel, "target": entry.target, "error": entry.error}
    names["listings"] = [
        [each.name, each.first, shared.position(each.lines), each.marked] for each in entry.listings
    ]
    if entry.walkthrough is None:
        told = [entry.witness or entry.error, entry.run and f"Native check: {entry.run.message}"]
        told += (f"Assuming that {own}" for own in entry.legality.assumptions if entry.legality)
        names["summary"] = summary_lines(entry.summary)
        return names | {"legality": entry.verdict, "error": "\n".join(filter(None, told))}
    pictures = [
        {"space": shared.position(p["space"]), "frames": [*map(shared.position, p["frames"])]}
        for p in entry.walkthrough["pictures"]
    ]
    return {
        **names,
        **entry.walkthrough,
        "states": [shared.position(state) for state in entry.walkthrough["states"]],
        "pictures": pictures,
        "summary": summary_lines(entry.summary),
        "bound": entry.lower_bound,
        "reach": REACH.get(entry.fit, ""),
        "legality": entry.verdict,
        "effects": [
            *_places(entry),
            *effect_sentences(entry.effects),
            *(("assuming", "warning", str(each)) for each in entry.legality.assumptions),
        ],
        "notes": entry.notes,
    }
