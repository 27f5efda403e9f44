"""Which SCoP of the target is which of the source, and which of them the caller wants."""

from collections import Counter
from collections.abc import Sequence

from recover.poly.scop.options import ReadOptions
from recover.poly.scop.reading import Scop
from recover.support.errors import InputError, Location


def paired(
    sources: Sequence[Scop], targets: Sequence[Scop], options: ReadOptions, place: Location | None
) -> list[tuple[Scop, Scop]]:
    """The pairs that `options.scop` picks. `place` is the target's file."""
    if len(sources) == 1 and options.scop is not None and targets[1:]:
        return [(sources[0], targets[index]) for index in picked(targets, options)]
    if len(targets) == 1 and options.scop is not None:
        return [(sources[index], targets[0]) for index in picked(sources, options)]
    partners = _partners(sources, targets)
    if partners is None:
        cause = f"the source has {len(sources)} SCoPs and the target {len(targets)}"
        hint = "; pick one with --scop" if 1 in (len(sources), len(targets)) else ""
        raise InputError(cause + hint, place)
    pairs = []
    for index in picked(sources, options):
        if (partner := partners[index]) is None:
            cause = f"there is no schedule for SCoP {index + 1} ({sources[index].name})"
            raise InputError(f"{cause}; pick another with --scop", place)
        pairs.append((sources[index], partner))
    return pairs


def picked(scops: Sequence[Scop], options: ReadOptions) -> list[int]:
    if options.scop is None:
        return list(range(len(scops)))
    wanted = str(options.scop)
    numbered = [(str(scop.number or k), scop) for k, scop in enumerate(scops, 1)]
    found = [k for k, (n, scop) in enumerate(numbered) if wanted in (scop.name, _label(scop), n)]
    if not found:
        known = ", ".join(f"{number} ({scop.name})" for number, scop in numbered)
        raise InputError(f"there is no SCoP {wanted}; the input has {known}")
    return found


def _label(scop: Scop) -> str:
    """The name less the `#2` that tells namesakes apart."""
    return scop.name.partition(" #")[0]


def _region(scop: Scop) -> str:
    return scop.region


def _region_and_label(scop: Scop) -> str:
    return scop.region and f"{scop.region} in {_label(scop)}"


def _partners(sources: Sequence[Scop], targets: Sequence[Scop]) -> list[Scop | None] | None:
    """Each source's target: by Polly's region, else by name, else by position, if any fits."""
    for label_of in (_region_and_label, _region, _label):
        ours, theirs = [*map(label_of, sources)], [*map(label_of, targets)]
        # Where labels recur, a SCoP that is left out could be any of those that share one.
        is_clear = len(ours) == len(theirs) or len(set(ours)) == len(ours)
        if all(ours) and is_clear and Counter(theirs) <= Counter(ours):
            waiting: dict[str, list[Scop]] = {label: [] for label in ours}
            for label, target in zip(theirs, targets, strict=True):
                waiting[label].append(target)
            return [waiting[label].pop(0) if waiting[label] else None for label in ours]
    return list(targets) if len(sources) == len(targets) else None
