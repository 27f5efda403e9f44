"""Taking each statement of a target for some instances of the source's statements.

Equal subscripts mostly tell which. The rest is a guess, from neighbours, sizes or counting twins,
and what follows has to prove that the guesses run each instance once.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations, takewhile
from typing import NamedTuple

import islpy as isl

from recover.analysis.copies import functions_of, values_of
from recover.analysis.relations import anonymous
from recover.equivalence.counts import check_counts
from recover.equivalence.sides import Match, Member
from recover.equivalence.twins import Visit, by_least_size, census
from recover.equivalence.work import Pairing, Work, pairings
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.scop.mismatch import UnmatchedError
from recover.poly.workspace import domain_of, nearest_point


class _Option(NamedTuple):
    """The instances of a statement that do what a store does. It can `reach` these of the store's.

    `instance` is None unless the equations alone give it.
    """

    statement: Member
    pairing: Pairing
    relation: isl.Map
    reach: isl.Set
    instance: tuple[Row, ...] | None


class Matcher:
    """The target must already have the source's names for its arrays and sizes."""

    def __init__(self, source: Sequence[Member], target: Sequence[Member]) -> None:
        self._source, self._workspace = source, source[0].workspace
        self.stores = [store for store in target if self._runs(store)]
        self._options = {store: self._options_for(store) for store in self.stores}
        self._plain = {store: found for store in self.stores if (found := self._told(store))}
        self.by_neighbours: set[Member] = set()
        """The statements of which some instances were told by their neighbours."""
        self.took_shortcut = False

    def _runs(self, store: Member) -> bool:
        with self._workspace.query(f"whether {store.name} of the target runs"):
            return not store.points.is_empty()

    def matches(self, may_cut_short: bool) -> list[Match]:
        found: list[Match] = []
        for store in self.stores:
            with self._workspace.query(f"which instances {store.name} of the target runs"):
                shown = self._plain.get(store)
                if may_cut_short and not shown:
                    shown = self._by_neighbours(store) or self._by_size(store)
                    self.took_shortcut |= bool(shown)
                found += shown or self._counted(store)
        return found

    def _options_for(self, store: Member) -> list[_Option]:
        with self._workspace.query(f"which statement of the source {store.name} is"):
            options = [o for s in self._source if (o := self._best(store, store.work, s))]
            stray = reduce(isl.Set.subtract, (option.reach for option in options), store.points)
            if not stray.is_empty():
                sizes = tuple(nearest_point(stray, {})[0].items())
                raise UnmatchedError(self._why_stray(store), store.flat.location, (sizes,))
        return options

    def _why_stray(self, store: Member) -> str:
        for statement in self._source:
            if any(pairings(store.work, store.count, statement.work)):
                return f"this does what {statement.name} does, but not for the same instances"
        for statement in self._source:
            if any(pairings(store.work.accesses_only(), store.count, statement.work)):
                return (
                    f"this accesses what {statement.name} does, with other arithmetic or constants"
                )
        return "no statement of the source accesses the elements that this one does"

    def _best(self, store: Member, work: Work, statement: Member) -> _Option | None:
        best = None
        for pairing in pairings(work, store.count, statement.work):
            option = self._option(store, statement, pairing)
            if store.points.is_subset(option.reach):
                return option
            best = best or (None if option.reach.is_empty() else option)
        return best

    def _option(self, store: Member, statement: Member, pairing: Pairing) -> _Option:
        instance, count = pairing.instance(statement.count), store.count
        within = statement.domain.substitute(values_of(instance)) & pairing.condition
        if len(pairing.solved) == statement.count:
            relation = self._workspace.map("", anonymous(count), instance, within)
        else:
            names, kinds = anonymous(count + statement.count), isl.dim_type
            relation = self._workspace.map("", names, instance, within)
            relation = relation.project_out(kinds.in_, count, statement.count)
        relation = relation.intersect_domain(store.points)
        is_solved = len(pairing.solved) == statement.count
        return _Option(
            statement, pairing, relation, relation.domain(), instance if is_solved else None
        )

    def _told(self, store: Member) -> list[Match]:
        """Nothing if the store has twins to choose from."""
        options = self._options[store]
        with self._workspace.query(f"which instances {store.name} of the target runs"):
            if any(not a.reach.is_disjoint(b.reach) for a, b in combinations(options, 2)):
                return []
            if not all(o.instance is not None or o.relation.is_single_valued() for o in options):
                return []
            return [match for option in options for match in self._as_matches(store, option)]

    def _as_matches(self, store: Member, option: _Option) -> Iterator[Match]:
        pieces = [(option.reach, option.instance)]
        for where, instance in (
            pieces if option.instance is not None else functions_of(option.relation)
        ):
            domain = store.domain
            if not store.points.is_subset(where):
                domain &= domain_of(where.gist(store.points))
            yield Match(store, option.statement, domain, instance or ())

    def _guessed(self, store: Member, option: _Option, rows: Sequence[Row | None]) -> list[Match]:
        """The store as these iterators of the option's statement, if it can be."""
        given = [(row, Row.atom(k)) for k, row in enumerate(rows) if row is not None]
        pairing = option.pairing.with_equal(*zip(*given, strict=True)) if given else option.pairing
        narrow = pairing and self._option(store, option.statement, pairing)
        if not narrow or not store.points.is_subset(narrow.reach):
            return []
        is_told = narrow.instance is not None or narrow.relation.is_single_valued()
        return [*self._as_matches(store, narrow)] if is_told else []

    def _by_neighbours(self, store: Member) -> list[Match]:
        """`sum = 0` does not tell its `i`, but the `sum += A[i][j]` that follows does.

        Its twins set different copies of a temporary, so their order in the source says nothing.
        """
        place, own = (
            self.stores.index(store),
            {array for array, is_write, _ in store.work.elements if is_write},
        )
        later = [*self.stores[place + 1 :], *reversed(self.stores[:place])]
        sharing = (other for other in later if other in self._plain and _reads(other, own))
        for other in sorted(sharing, key=lambda other: -_shared_loops(store, other)):
            match, common = self._plain[other][0], _shared_loops(store, other)
            options = sorted(
                self._options[store], key=lambda o: -_shared_loops(o.statement, match.statement)
            )
            known = match.instance[: _shared_loops(options[0].statement, match.statement)]
            is_shown = all(a < common for row in known for a in row.atoms() if isinstance(a, int))
            if known and is_shown and (found := self._guessed(store, options[0], known)):
                self.by_neighbours.add(options[0].statement)
                return found
        return []

    def _by_size(self, store: Member) -> list[Match]:
        """Time step `t` is the one that runs from `tsteps = t + 1` on."""
        [option, *others] = self._options[store]
        rows = [
            None if option.pairing.gives(k) else by_least_size(option.statement, k, store)
            for k in range(option.statement.count)
        ]
        is_told = not others and any(row is not None for row in rows)
        return self._guessed(store, option, rows) if is_told else []

    def _counted(self, store: Member) -> list[Match]:
        """The affine hull of some pairs, each found by counting the twins that run before it."""
        statements = [option.statement for option in self._options[store]]
        stores = [
            s for s in self.stores if any(o.statement in statements for o in self._options[s])
        ]
        open_, hull, option = store.points, None, None
        while not open_.is_empty():
            sizes, point = nearest_point(open_, {})
            found = census(Visit(store, point), sizes, statements, stores)
            check_counts(found)
            pairs = [
                pair
                for pair in zip(found.target, found.source, strict=True)
                if pair[0].member is store
            ]
            option = option or next(
                o for o in self._options[store] if o.statement is pairs[0][1].member
            )
            if any(theirs.member is not option.statement for _, theirs in pairs):
                raise _untold(store, option.statement, sizes)
            for ours, theirs in (
                *pairs[:3],
                *pairs[3:][-2:],
                *(p for p in pairs if p[0].point == point),
            ):
                pair = self._pair(ours.point, theirs.point, sizes)
                hull = (pair if hull is None else hull.union(pair)).affine_hull().to_map()
            assert hull is not None
            if not hull.is_single_valued():
                raise _untold(store, option.statement, sizes)
            open_ = store.points.subtract(hull.domain())
        assert hull is not None and option is not None
        [(_, rows)] = functions_of(hull)
        open_rows = [None if option.pairing.gives(k) else row for k, row in enumerate(rows)]
        if matches := self._guessed(store, option, open_rows):
            return matches
        raise _untold(store, option.statement, sizes)

    def _pair(self, own: Sequence[int], other: Sequence[int], sizes: dict[str, int]) -> isl.Map:
        values: list[tuple[int | str, int]] = [*enumerate(own), *sizes.items()]
        where = Domain.of(*(Constraint(Row.atom(atom) - value, True) for atom, value in values))
        return self._workspace.map("", anonymous(len(own)), [*map(Row.number, other)], where)


def _reads(member: Member, arrays: set[str]) -> bool:
    return any(array in arrays and not is_write for array, is_write, _ in member.work.elements)


def _shared_loops(one: Member, other: Member) -> int:
    """The number of iterators in the rows that two statements both start with."""
    rows = zip(one.flat.pieces[0].rows, other.flat.pieces[0].rows, strict=False)
    common = takewhile(lambda pair: pair[0] == pair[1], rows)
    return len({atom for row, _ in common for atom in row.atoms() if isinstance(atom, int)})


def _untold(store: Member, statement: Member, sizes: dict[str, int]) -> UnmatchedError:
    cause = (
        f"cannot tell which instance of {statement.name} each one here is: its subscripts leave"
        " an iterator open, and no sum of the loops counts that one"
    )
    return UnmatchedError(cause, store.flat.location, (tuple(sizes.items()),))
