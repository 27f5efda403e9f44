"""What the regroupings of a proof tell of the two programs' statements."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import islpy as isl

from recover.check.values.assignments import Assignment
from recover.check.values.flows import add
from recover.check.values.regrouping import mirrored
from recover.check.values.sums import Summand
from recover.equivalence.values.regroupings import Regrouped
from recover.poly.workspace import nearest_point, number

_LARGE = 4096
_REMAINDER = 8
"""A statement that adds so many times fewer terms than another is of a remainder loop."""


def matched_summands(
    assignments: Sequence[Assignment], regroupings: Iterable[Regrouped]
) -> dict[tuple[Assignment, Assignment], isl.Map]:
    """The instances at which two assignments add the same term to one sum."""
    found: dict[tuple[Assignment, Assignment], isl.Map] = {}
    for regrouped in regroupings:
        for own, other, pairs in _new_terms(assignments, regrouped):
            pairs = _own_instances(other, pairs.domain_factor_range())
            add(found, (own, other), _own_instances(own, pairs.reverse()).reverse())
    return found


def accumulators(
    assignments: Sequence[Assignment], regroupings: Iterable[Regrouped]
) -> dict[str, int]:
    """For a variable of the source, how many elements share one of its sums in the target."""
    counts: dict[str, int] = {}
    for regrouped in regroupings:
        updates = [
            (own, other, _own_instances(other, mirrored(pairs).domain().unwrap()))
            for own, other, pairs in _new_terms(assignments, regrouped)
            if other.element in other.value.parts()
        ]
        sizes = [_count_at_large_sizes(reach) for _, _, reach in updates]
        cells: dict[tuple[str, str], isl.Map] = {}
        for (own, other, reach), size in zip(updates, sizes, strict=True):
            if size * _REMAINDER >= max(sizes):
                key = own.element.array, other.element.array
                add(cells, key, reach.apply_range(other.rows(other.element.rows)))
        totals: dict[str, int] = defaultdict(int)
        for (name, _), elements in cells.items():
            totals[name] += _count_at_large_sizes(elements)
        counts |= {name: max(total, counts.get(name, 0)) for name, total in totals.items()}
    return {name: count for name, count in counts.items() if count > 1}


def _new_terms(
    assignments: Sequence[Assignment], regrouped: Regrouped
) -> Iterator[tuple[Assignment, Assignment, isl.Map]]:
    """What a sum starts with is no term that its statement adds."""

    def site(summand: Summand) -> Assignment | None:
        own = assignments[summand.sum.value.assignment]
        return own if own.statement and summand.term != own.element else None

    for summands, match in zip(regrouped.pairs, regrouped.regrouping.matches, strict=True):
        own, other = map(site, summands)
        if own and other:
            yield own, other, match.pairs


def _own_instances(own: Assignment, relation: isl.Map) -> isl.Map:
    """Without those of the factors that a partial sum is multiplied by."""
    return relation.project_out(isl.dim_type.out, 0, relation.dim(isl.dim_type.out) - own.depth)


def _count_at_large_sizes(elements: isl.Map) -> int:
    kind = isl.dim_type.param
    names = [elements.get_dim_name(kind, k) or "" for k in range(elements.dim(kind))]
    sizes, index = nearest_point(elements.domain(), dict.fromkeys(names, _LARGE))
    for k, value in enumerate(sizes.values()):
        elements = elements.fix_val(kind, k, number(value))
    for k, value in enumerate(index):
        elements = elements.fix_val(isl.dim_type.in_, k, number(value))
    return int(elements.range().project_out(kind, 0, len(names)).count_val().to_python())
