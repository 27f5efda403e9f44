"""Matching: which instances of the source's statements each target statement runs.

Equal subscripts mostly tell which. The rest is a guess, from neighbours, from sizes, or from
counting indistinguishable instances. The checker proves that the guesses run each instance once.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations, takewhile
from typing import NamedTuple

import islpy as isl

from recover.analysis.copies import functions_of, values_of
from recover.equivalence.bodies import CanonicalBody, Pairing, pairings
from recover.equivalence.counts import check_counts
from recover.equivalence.indistinguishable import Visit, by_least_size, census
from recover.equivalence.sides import Match, ProgramStatement
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Row
from recover.poly.scop.mismatch import UnmatchedError
from recover.poly.workspace import anonymous, domain_of, nearest_point


class _Option(NamedTuple):
    """The instances of a statement that do what a target does. It can `reach` these of that one.

    `instance` is None unless the equations alone give it.
    """

    statement: ProgramStatement
    pairing: Pairing
    relation: isl.Map
    reach: isl.Set
    instance: tuple[Row, ...] | None


class Matcher:
    """The target must already have the source's names for its arrays and sizes."""

    def __init__(
        self, source: Sequence[ProgramStatement], targets: Sequence[ProgramStatement]
    ) -> None:
        self._source, self._workspace = source, source[0].workspace
        self.targets = [target for target in targets if self._runs(target)]
        self._options = {target: self._options_for(target) for target in self.targets}
        self._plain = {target: found for target in self.targets if (found := self._told(target))}
        self.by_neighbours: set[ProgramStatement] = set()
        """The statements of which some instances were told by their neighbours."""
        self.took_shortcut = False

    def _runs(self, target: ProgramStatement) -> bool:
        with self._workspace.query(f"whether {target.name} of the target runs"):
            return not target.points.is_empty()

    def matches(self, may_cut_short: bool) -> list[Match]:
        found: list[Match] = []
        for target in self.targets:
            with self._workspace.query(f"which instances {target.name} of the target runs"):
                shown = self._plain.get(target)
                if may_cut_short and not shown:
                    shown = self._by_neighbours(target) or self._by_size(target)
                    self.took_shortcut |= bool(shown)
                found += shown or self._counted(target)
        return found

    def _options_for(self, target: ProgramStatement) -> list[_Option]:
        with self._workspace.query(f"which statement of the source {target.name} is"):
            options = [o for s in self._source if (o := self._best(target, target.body, s))]
            stray = reduce(isl.Set.subtract, (option.reach for option in options), target.points)
            if not stray.is_empty():
                sizes = tuple(nearest_point(stray, {})[0].items())
                raise UnmatchedError(self._why_stray(target), target.flat.location, (sizes,))
        return options

    def _why_stray(self, target: ProgramStatement) -> str:
        for statement in self._source:
            if any(pairings(target.body, target.count, statement.body)):
                return f"this does what {statement.name} does, but not for the same instances"
        for statement in self._source:
            if any(pairings(target.body.accesses_only(), target.count, statement.body)):
                return (
                    f"this accesses what {statement.name} does, with other arithmetic or constants"
                )
        return "no statement of the source accesses the elements that this one does"

    def _best(
        self, target: ProgramStatement, body: CanonicalBody, statement: ProgramStatement
    ) -> _Option | None:
        best = None
        for pairing in pairings(body, target.count, statement.body):
            option = self._option(target, statement, pairing)
            if target.points.is_subset(option.reach):
                return option
            best = best or (None if option.reach.is_empty() else option)
        return best

    def _option(
        self, target: ProgramStatement, statement: ProgramStatement, pairing: Pairing
    ) -> _Option:
        instance, count = pairing.instance(statement.count), target.count
        within = statement.domain.substitute(values_of(instance)) & pairing.condition
        if len(pairing.solved) == statement.count:
            relation = self._workspace.map("", anonymous(count), instance, within)
        else:
            names, kinds = anonymous(count + statement.count), isl.dim_type
            relation = self._workspace.map("", names, instance, within)
            relation = relation.project_out(kinds.in_, count, statement.count)
        relation = relation.intersect_domain(target.points)
        is_solved = len(pairing.solved) == statement.count
        return _Option(
            statement, pairing, relation, relation.domain(), instance if is_solved else None
        )

    def _told(self, target: ProgramStatement) -> list[Match]:
        """Nothing if the target has indistinguishable instances to choose from."""
        options = self._options[target]
        with self._workspace.query(f"which instances {target.name} of the target runs"):
            if any(not a.reach.is_disjoint(b.reach) for a, b in combinations(options, 2)):
                return []
            if not all(o.instance is not None or o.relation.is_single_valued() for o in options):
                return []
            return [match for option in options for match in self._as_matches(target, option)]

    def _as_matches(self, target: ProgramStatement, option: _Option) -> Iterator[Match]:
        pieces = [(option.reach, option.instance)]
        for where, instance in (
            pieces if option.instance is not None else functions_of(option.relation)
        ):
            domain = target.domain
            if not target.points.is_subset(where):
                domain &= domain_of(where.gist(target.points))
            yield Match(target, option.statement, domain, instance or ())

    def _guessed(
        self, target: ProgramStatement, option: _Option, rows: Sequence[Row | None]
    ) -> list[Match]:
        """The target as these iterators of the option's statement, if it can be."""
        given = [(row, Row.atom(k)) for k, row in enumerate(rows) if row is not None]
        pairing = option.pairing.with_equal(*zip(*given, strict=True)) if given else option.pairing
        narrow = pairing and self._option(target, option.statement, pairing)
        if not narrow or not target.points.is_subset(narrow.reach):
            return []
        is_told = narrow.instance is not None or narrow.relation.is_single_valued()
        return [*self._as_matches(target, narrow)] if is_told else []

    def _by_neighbours(self, target: ProgramStatement) -> list[Match]:
        """`sum = 0` does not tell its `i`, but the `sum += A[i][j]` that follows does.

        Its instances set different private copies, so their order in the source says nothing.
        """
        place, own = (
            self.targets.index(target),
            {array for array, is_write, _ in target.body.elements if is_write},
        )
        later = [*self.targets[place + 1 :], *reversed(self.targets[:place])]
        sharing = (other for other in later if other in self._plain and _reads(other, own))
        for other in sorted(sharing, key=lambda other: -_shared_loops(target, other)):
            match, common = self._plain[other][0], _shared_loops(target, other)
            options = sorted(
                self._options[target], key=lambda o: -_shared_loops(o.statement, match.statement)
            )
            known = match.instance[: _shared_loops(options[0].statement, match.statement)]
            is_shown = all(a < common for row in known for a in row.atoms() if isinstance(a, int))
            if known and is_shown and (found := self._guessed(target, options[0], known)):
                self.by_neighbours.add(options[0].statement)
                return found
        return []

    def _by_size(self, target: ProgramStatement) -> list[Match]:
        """Time step `t` is the one that runs from `tsteps = t + 1` on."""
        [option, *others] = self._options[target]
        rows = [
            None if option.pairing.gives(k) else by_least_size(option.statement, k, target)
            for k in range(option.statement.count)
        ]
        is_told = not others and any(row is not None for row in rows)
        return self._guessed(target, option, rows) if is_told else []

    def _counted(self, target: ProgramStatement) -> list[Match]:
        """The affine hull of some pairs, each found by counting the like instances before it."""
        statements = [option.statement for option in self._options[target]]
        targets = [
            s for s in self.targets if any(o.statement in statements for o in self._options[s])
        ]
        open_, hull, option = target.points, None, None
        while not open_.is_empty():
            sizes, point = nearest_point(open_, {})
            found = census(Visit(target, point), sizes, statements, targets)
            check_counts(found)
            pairs = [
                pair
                for pair in zip(found.target, found.source, strict=True)
                if pair[0].statement is target
            ]
            option = option or next(
                o for o in self._options[target] if o.statement is pairs[0][1].statement
            )
            if any(theirs.statement is not option.statement for _, theirs in pairs):
                raise _untold(target, option.statement, sizes)
            for ours, theirs in (
                *pairs[:3],
                *pairs[3:][-2:],
                *(p for p in pairs if p[0].point == point),
            ):
                pair = self._pair(ours.point, theirs.point, sizes)
                hull = (pair if hull is None else hull.union(pair)).affine_hull().to_map()
            assert hull is not None
            if not hull.is_single_valued():
                raise _untold(target, option.statement, sizes)
            open_ = target.points.subtract(hull.domain())
        assert hull is not None and option is not None
        [(_, rows)] = functions_of(hull)
        open_rows = [None if option.pairing.gives(k) else row for k, row in enumerate(rows)]
        if matches := self._guessed(target, option, open_rows):
            return matches
        raise _untold(target, option.statement, sizes)

    def _pair(self, own: Sequence[int], other: Sequence[int], sizes: dict[str, int]) -> isl.Map:
        values: list[tuple[int | str, int]] = [*enumerate(own), *sizes.items()]
        where = Domain.of(*(Constraint(Row.atom(atom) - value, True) for atom, value in values))
        return self._workspace.map("", anonymous(len(own)), [*map(Row.number, other)], where)


def _reads(target: ProgramStatement, arrays: set[str]) -> bool:
    return any(array in arrays and not is_write for array, is_write, _ in target.body.elements)


def _shared_loops(one: ProgramStatement, other: ProgramStatement) -> int:
    """The number of iterators in the rows that two statements both start with."""
    rows = zip(one.flat.pieces[0].rows, other.flat.pieces[0].rows, strict=False)
    common = takewhile(lambda pair: pair[0] == pair[1], rows)
    return len({atom for row, _ in common for atom in row.atoms() if isinstance(atom, int)})


def _untold(
    target: ProgramStatement, statement: ProgramStatement, sizes: dict[str, int]
) -> UnmatchedError:
    cause = (
        f"cannot tell which instance of {statement.name} each one here is: its subscripts leave"
        " an iterator open, and no sum of the loops counts that one"
    )
    return UnmatchedError(cause, target.flat.location, (tuple(sizes.items()),))
