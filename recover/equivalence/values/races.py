"""The races of a target in its own variables, whatever the source's statements would show."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from recover.analysis.dataflow import meet_across
from recover.analysis.reductions import reduction_of
from recover.equivalence.premises import Premises
from recover.equivalence.sides import Member
from recover.equivalence.threads import with_threads
from recover.poly.scop import c_types
from recover.poly.scop.assumptions import Assumption, Doubt, of_reassociation
from recover.poly.scop.kernel import Access
from recover.poly.scop.origin import Interface, MarkedLoop
from recover.poly.scop.reading import Scop
from recover.support.errors import Location

_Uses = list[tuple[Member, Access]]


class _Race(NamedTuple):
    """Two iterations touch one element of the target's variable `name`, and one writes it."""

    loop: MarkedLoop
    name: str
    users: frozenset[Location | None]
    """If any two iterations write the same elements, the statements that use the variable."""


def with_races(
    premises: Premises,
    target: Scop,
    members: Sequence[Member],
    names: Mapping[str, str],
    shown: Collection[str],
) -> tuple[Premises, Doubt | None]:
    """Premises under which no verdict misses a race, and the first race, if there is one.

    The target's statements have been given the `names`, and its interface has not. The schedule for
    the source's statements has races of its own on the arrays `shown`.
    """
    found = [*_findings(target, members, {new: old for old, new in names.items()})]
    races = [each for each in found if isinstance(each, _Race)]
    findings = [each for each in found if not isinstance(each, _Race)]
    # Its clauses have been seen to, and speak of no variable of the source.
    described = with_threads(premises, target, names)
    threads = tuple(
        loop._replace(
            shared=(
                *loop.shared,
                *((r.name, r.users) for r in races if r.users and r.loop.pragma == loop.pragma),
            )
        )
        for loop in described.threads
    )
    racing = (
        *((race.name, race.loop.pragma) for race in races),
        *((name, loop.pragma) for loop in threads for name, _ in loop.shared),
    )
    first = next((Doubt(f"the threads of this loop share {name}", at) for name, at in racing), None)
    has_witness = any(loop.shared for loop in threads) or any(
        names.get(race.name, race.name) in shown for race in races
    )
    premises = premises._replace(threads=threads)
    return premises.with_findings(
        [described.doubt, *findings, None if has_witness else first]
    ), first


def _findings(
    target: Scop, members: Sequence[Member], spellings: Mapping[str, str]
) -> Iterator[_Race | Doubt | Assumption]:
    assert target.origin and target.origin.interface
    interface = target.origin.interface
    for loop in interface.marked:
        within = [member for member in members if member.name in loop.statements]
        uses = [(member, a) for member in within for a in member.computation.accesses or ()]
        for array in dict.fromkeys(access.array for _, access in uses if access.is_write):
            name = spellings.get(array, array)
            own = [use for use in uses if use[1].array == array]
            own = [use for use in own if not _is_private(interface, loop, name, use[0])]
            if not _meet(loop, own):
                continue
            if name in loop.folded:
                yield from _folds(target, loop, name, own)
            elif any(name in other.folded for other in interface.marked):
                yield Doubt(
                    f"cannot tell whether clauses keep the uses of {name} apart", loop.pragma
                )
            else:
                yield _Race(loop, name, _crowding(loop, own))


def _is_private(interface: Interface, loop: MarkedLoop, name: str, member: Member) -> bool:
    return name in loop.kept or any(
        local.name == name and member.name in local.statements and loop.position < 2 * local.depth
        for local in interface.locals
    )


def _meet(loop: MarkedLoop, uses: _Uses) -> bool:
    if not uses:
        return False
    workspace, context = uses[0][0].workspace, uses[0][0].context
    with workspace.query("whether two iterations of a marked loop meet"):
        return meet_across(workspace, loop.position, [(m.flat, a) for m, a in uses], context)


def _crowding(loop: MarkedLoop, uses: _Uses) -> frozenset[Location | None]:
    writes = [use for use in uses if use[1].is_write]
    counter = loop.position // 2
    is_fixed = all(
        row is not None and counter not in row.atoms() for _, a in writes for row in a.subscripts
    )
    return frozenset(m.flat.location for m, _ in uses if is_fixed and _meet(loop, writes))


def _folds(target: Scop, loop: MarkedLoop, name: str, uses: _Uses) -> Iterator[Doubt | Assumption]:
    """The proof is of the loop in its order, and a clause or a lock lets that change."""
    array = next(array for array in target.arrays if array.name == uses[0][1].array)
    updates = (reduction_of(member.computation) for member, _ in uses)
    operators = {u.operator if u and u.array == array.name else None for u in updates}
    if len(operators) > 1 or None in operators:
        yield Doubt(f"cannot tell whether clauses keep the uses of {name} apart", loop.pragma)
    elif array.element and c_types.is_integer(array.element):
        return
    elif target.may_reassociate:
        yield from of_reassociation([name])
    else:
        cause = f"this loop updates {name} in any order, which changes its rounding"
        yield Doubt(f"{cause}; --reassociate allows that", loop.pragma)
