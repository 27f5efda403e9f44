"""The domains that the two sides of a pair share."""

from collections.abc import Iterable, Sequence

from recover.analysis.relations import workspace_for
from recover.analysis.shape import differing_instance
from recover.equivalence.renaming import as_values
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.flat import FlatStatement
from recover.poly.scop.reading import ISL_OBJECT
from recover.poly.workspace import anonymous
from recover.support.errors import InputError
from recover.support.phrases import listing


def agreement(
    owns: Sequence[FlatStatement],
    others: Sequence[FlatStatement],
    contexts: tuple[Domain, Domain],
    renamings: Iterable[dict[str, str]],
    notes: list[str],
) -> tuple[dict[str, str], list[Domain | None]]:
    """The first renaming of the target's parameters under which the domains agree, and those."""
    mismatches = []
    for renaming in renamings:
        values, assumed = as_values(renaming), list[str]()
        context = contexts[0] & contexts[1].substitute(values)
        if contexts[1] != EVERYWHERE != contexts[0] and not _is_possible(context):
            context = EVERYWHERE  # Under contexts that contradict, any two domains would agree.
        try:
            domains = [
                _common_domain(own, other.substitute(values) if values else other, context, assumed)
                for own, other in zip(owns, others, strict=True)
            ]
        except InputError as mismatch:
            mismatches.append(mismatch)
            continue
        if renaming:
            pairs = listing(f"{old} as {new}" for old, new in renaming.items())
            notes.append(f"the parameters have other names in the target; took {pairs}")
        notes += dict.fromkeys(assumed)
        return renaming, domains
    raise mismatches[0]


def completed(
    statements: Sequence[FlatStatement], domains: list[Domain | None]
) -> list[Domain | None]:
    """Where others have domains, a statement outside all loops needs no condition to have one."""
    if not any(domains):
        return domains
    return [
        d or (None if s.iterators else EVERYWHERE) for s, d in zip(statements, domains, strict=True)
    ]


def _is_possible(context: Domain) -> bool:
    workspace = workspace_for((), [context])
    with workspace.query("whether the two contexts agree"):
        return not workspace.set("S", (), context).is_empty()


def _common_domain(
    own: FlatStatement, other: FlatStatement, context: Domain, notes: list[str]
) -> Domain | None:
    if own.domain is None or other.domain is None:
        for statement in (own, other):
            if hint := _stride_hint(statement):
                notes.append(f"only one side gives a domain for {own.name}, with gaps{hint}")
        return own.domain or other.domain
    if {*map(frozenset, own.domain.parts)} == {*map(frozenset, other.domain.parts)}:
        return own.domain
    size = len(own.iterators or ())
    workspace = workspace_for((), [own.domain, other.domain, context])
    difference = differing_instance(workspace.parameters, own, other.domain, context)
    if difference is None:
        return own.domain
    # A map may be defined beyond the domain, as one with the pieces `0 <= i < 8` and `i >= 8` is.
    with workspace.query(f"whether the two domains of {own.name} are bounded"):
        ours, theirs = (
            workspace.set("S", anonymous(size), domain) for domain in (own.domain, other.domain)
        )
        if ours.is_bounded() and not theirs.is_bounded() and ours.is_subset(theirs):
            notes.append(
                "the target's conditions do not bound its loops; took the source's domains"
            )
            return own.domain
    instance, in_source = difference
    side = "source" if in_source else "target"
    hint = _stride_hint(other if in_source else own)
    raise other.error(f"the domains of {own.name} differ: only the {side} runs {instance}{hint}")


def _stride_hint(statement: FlatStatement) -> str:
    """islpy has made an `i/32` into a domain with gaps before recover sees the object."""
    if statement.domain is None or statement.span is None:
        return ""
    has_gaps = any(c.is_equality and any(c.row.floors()) for p in statement.domain.parts for c in p)
    if not has_gaps or statement.span.text.name != ISL_OBJECT:
        return ""
    return "; if the map has a row such as i/32, that is exact division in isl: write floor(i/32)"
