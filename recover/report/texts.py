"""Two programs as their authors wrote them, with the lines of a witness marked."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from recover.poly.scop.findings import Violation
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.mismatch import Mismatch
from recover.support.errors import Location, Text

MOST_LINES = 400


class Listing(NamedTuple):
    """The `lines` of a file from number `first` on. `marked` has numbers of lines."""

    name: str
    first: int
    lines: Sequence[str]
    marked: Sequence[int]


def listings(
    source: Text, target: Text, kernel: Kernel | None, witness: Violation | Mismatch | None
) -> tuple[Listing, Listing]:
    names: Sequence[str] = ()
    places: Iterable[Location | None] = ()
    if isinstance(witness, Violation):
        names = witness.source.statement, witness.sink.statement
        places = witness.pragma, *witness.places
    elif witness and kernel:
        names, places = _statements_of(witness, kernel), [witness.location]
    lines = dict(kernel.origin.lines) if kernel and kernel.origin else {}
    ours = {lines[name] for name in names if name in lines}
    theirs = {place.line for place in places if place and place.line and place.file == target.name}
    start = min(lines.values(), default=1)
    return _listing(source, ours, start), _listing(target, theirs, start)


def _statements_of(mismatch: Mismatch, kernel: Kernel) -> list[str]:
    """Its subject is an instance, or else an element, which the writers of its array answer for."""
    if mismatch.reason in ("missing", "repeated"):
        return [mismatch.subject.partition("(")[0]]
    array = mismatch.subject.partition("[")[0]
    return [
        c.statement
        for c in kernel.computations
        if any(access.is_write and access.array == array for access in c.accesses or ())
    ]


def _listing(text: Text, marked: Collection[int], start: int) -> Listing:
    """Of a long file, the part around the first marked line, or else around the `start`."""
    lines = text.content.removesuffix("\n").split("\n")
    first = max(0, min(min(marked, default=start) - MOST_LINES // 4, len(lines) - MOST_LINES))
    return Listing(text.name, first + 1, lines[first : first + MOST_LINES], sorted(marked))
