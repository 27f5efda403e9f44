"""The first and last element that a kernel touches in each array, for a run-time alias test."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import islpy as isl

from recover.check.context import as_points
from recover.poly import piecewise
from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.row import ZERO, Row
from recover.poly.schedule import Statement
from recover.poly.scop.kernel import Kernel, Reference
from recover.poly.workspace import Workspace, domain_of, extent, row_of

_Use = tuple[Statement, Reference]


class End(NamedTuple):
    """At the sizes `where`, the element is what a reference names in one instance."""

    where: Domain
    statement: Statement
    reference: Reference
    iterators: tuple[Row, ...]


class Span(NamedTuple):
    """The sizes at which an array is touched, and its first and last element in each case."""

    where: Domain
    first: tuple[End, ...]
    last: tuple[End, ...]


class Spans:
    """Spans hold at the sizes that are `large_enough`: none is 0, and some statement runs."""

    def __init__(self, kernel: Kernel) -> None:
        self._workspace = workspace = Workspace(kernel.parameters)
        statements = {s.whole: s for s in kernel.schedule}
        self._uses = [
            (statements[c.statement], r) for c in kernel.computations for r in c.references
        ]
        with workspace.query("at which sizes the loops run"):
            running = [workspace.instances(s).params().coalesce() for s in statements.values()]
            self.large_enough = _least_sizes(workspace, running)
            self._sizes = workspace.set("", (), self.large_enough).params()

    def of(self, array: str) -> Span | None:
        """None if the data decides which elements are touched."""
        uses = [use for use in self._uses if use[1].array == array]
        if any(None in reference.subscripts for _, reference in uses):
            return None
        depth = max(len(statement.iterators) for statement, _ in uses)
        with self._workspace.query(f"where {array} begins and ends"):
            parts = (self._numbered(use, number, depth) for number, use in enumerate(uses))
            touched = reduce(isl.Set.union, parts).intersect_params(self._sizes)
            ends = touched.lexmin_pw_multi_aff(), touched.lexmax_pw_multi_aff()
            return Span(self._simplified(touched.params()), *(self._ends(e, uses) for e in ends))

    def _numbered(self, use: _Use, number: int, depth: int) -> isl.Set:
        """Each element, followed by the number of the use and the instance."""
        statement, reference = use
        count = len(statement.iterators)
        rows = [*(row or ZERO for row in reference.subscripts), Row.number(number)]
        rows += [*map(Row.atom, range(count)), *[ZERO] * (depth - count)]
        where = (statement.domain or EVERYWHERE) & reference.guard
        return self._workspace.map("", statement.iterators, rows, where).range()

    def _ends(self, extreme: isl.PwMultiAff, uses: Sequence[_Use]) -> tuple[End, ...]:
        pieces: list[tuple[isl.Set, isl.MultiAff]] = []
        extreme.foreach_piece(lambda sizes, point: pieces.append((sizes, point)))
        rank, ends = len(uses[0][1].subscripts), []
        for sizes, point in pieces:
            number, *rows = (
                row_of(point.get_at(k)) for k in range(rank, point.dim(isl.dim_type.out))
            )
            # isl may give the number as a formula of the sizes, so each of its values is a case.
            for k, (statement, reference) in enumerate(uses):
                is_this = self._workspace.set("", (), piecewise.equal(number, Row.number(k)))
                if not (own := sizes.intersect(is_this.params())).is_empty():
                    iterators = tuple(rows[: len(statement.iterators)])
                    ends.append(End(self._simplified(own), statement, reference, iterators))
        return tuple(ends)

    def _simplified(self, sizes: isl.Set) -> Domain:
        return domain_of(sizes.coalesce().gist(self._sizes))


def _least_sizes(workspace: Workspace, running: Sequence[isl.Set]) -> Domain:
    """A lower bound for each size that a statement needs to be positive."""

    def least(sizes: isl.Set) -> dict[str, int]:
        points = as_points(sizes)
        lows = ((name, extent(points, k)[0]) for k, name in enumerate(workspace.parameters))
        return {name: low for name, low in lows if low is not None and low > 0}

    def at_least(lows: Mapping[str, int]) -> Domain:
        return Domain.of(*(Constraint(Row.atom(name) - low) for name, low in lows.items()))

    plain = (sizes for sizes in running if _are_least_sizes(domain_of(sizes)))
    positive = {name: 1 for sizes in plain for name in least(sizes)}
    some = reduce(isl.Set.union, running) & workspace.set("", (), at_least(positive)).params()
    lows = least(some)
    return at_least({name: lows.get(name, 1) for name in workspace.parameters if name in positive})


def _are_least_sizes(sizes: Domain) -> bool:
    """Whether it only says that each of some sizes is large enough."""
    return len(sizes.parts) == 1 and all(
        not c.is_equality and len(c.row.terms) == 1 and c.row.terms[0][1] > 0
        for c in sizes.parts[0]
    )
