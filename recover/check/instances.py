"""Obligation 3 for a map of instances: it is a bijection, and mapped instances compute the same."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import reduce

import islpy as isl

from recover.check.cells import by_whole, workspace_of
from recover.check.certificate import InstanceMap, Mapped
from recover.check.formulas import Term, formula
from recover.check.order import LoopTree, Node, agree
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.row import Atom, Row
from recover.poly.schedule import Schedule, Statement
from recover.poly.scop.kernel import Access, Kernel
from recover.poly.workspace import anonymous
from recover.support import limits

_OPERATIONS = 10 * limits.ISL_OPERATIONS
"""These questions are about all copies at once."""


class RejectedError(Exception):
    """The certificate does not prove what it claims, maybe of one `statement` of the target."""

    def __init__(self, cause: str = "", statement: str = "") -> None:
        super().__init__(cause)
        self.statement = statement


class OtherFormulaError(RejectedError):
    """A statement may not compute what the one that it is mapped to does."""


def need(condition: bool, cause: str, statement: str = "") -> None:
    if not condition:
        raise RejectedError(cause, statement)


def check_instances(source: Kernel, target: Kernel, certificate: InstanceMap) -> Schedule:
    """The hint, once it is shown to be the order in which the target runs the source's instances.

    With m the map: each instance x of the target has one m(x), which computes the same; m is onto;
    and if x runs before y, the hint has m(x) before m(y). So m is one-to-one as well.
    """
    check = _Check(source, target, certificate.hint)
    with check.workspace.query("whether the target runs the source's instances", _OPERATIONS):
        copies = [copy for part in certificate.parts for copy in check.copies(part)]
        for s, left in check.unmapped.items():
            need(left.is_empty(), "this runs instances that the source does not", s.whole)
        tree = LoopTree(check.workspace, [node for _, node, _ in copies])
        need(tree.follows_dates(), "the target's loops do not follow the schedule that was found")
        for piece in check.hint:
            check.need_all(piece, [(node, rows) for own, node, rows in copies if own is piece])
    return check.hint


class _Check:
    def __init__(self, source: Kernel, target: Kernel, hint: Schedule) -> None:
        self.workspace = workspace_of(source, target)
        self._context = self.workspace.set("", (), source.context).params()
        self._sources, self._targets = by_whole(source.schedule), by_whole(target.schedule)
        self._ours, self._theirs = (
            {c.statement: c for c in k.computations} for k in (source, target)
        )
        need(by_whole(hint).keys() == self._sources.keys(), "the schedule has other statements")
        need(all(len(s.beta) == s.depth + 1 for s in hint), "the schedule is no tree of loops")
        wholes = ((s, self._sources[s.whole][0]) for s in hint.with_marks({}))
        pieces = (replace(s, iterators=own.iterators, domain=own.domain) for s, own in wholes)
        self.hint = Schedule(self.workspace.parameters, tuple(pieces))
        self._pieces, self._instances = by_whole(self.hint), dict[Statement, isl.Set]()
        for name, own in self._pieces.items():
            left = whole = self._points(own[0], own[0].domain or EVERYWHERE)
            for s in own:
                self._need_known(s, s.guard.atoms(), *(row.atoms() for row in s.vector))
                points = self._instances[s] = (whole & self._points(s, s.guard)).coalesce()
                need(points.is_subset(left), f"the schedule has instances of {name} twice")
                left = left.subtract(points)
            need(left.is_empty(), f"the schedule leaves out instances of {name}")
        self.unmapped = {s: self._points(s, s.instances) for s in target.schedule}

    def _points(self, s: Statement, where: Domain) -> isl.Set:
        points = self.workspace.set("", anonymous(len(s.iterators)), where)
        return points.intersect_params(self._context)

    def _need_known(self, s: Statement, *atoms: Iterable[Atom]) -> None:
        known = {*range(len(s.iterators)), *self.workspace.parameters}
        used = {atom for own in atoms for atom in own if isinstance(atom, int | str)}
        need(used <= known, f"{s.name} lacks an iterator or a size that the certificate uses")

    def copies(self, part: Mapped) -> Iterator[tuple[Statement, Node, list[Row]]]:
        """For each piece of the hint that the part runs: where it does, and its iterators there."""
        names = (part.target, *part.followers)
        need(part.source in self._pieces and {*names} <= {*self._targets}, "a statement is unknown")
        count = len(self._sources[part.source][0].iterators)
        need(len(part.instance) == count, f"{part.source} has another number of iterators")
        instance: dict[int | str, Row] = dict(enumerate(part.instance))
        for s in self._targets[part.target]:
            self._need_known(s, part.domain.atoms(), *(row.atoms() for row in part.instance))
            group = [s, *(self._follower(s, name, k) for k, name in enumerate(names[1:], 1))]
            own = self._points(s, s.instances)
            own = own if part.domain == s.instances else own & self._points(s, part.domain)
            if not self._do_the_same(part, instance, own):
                cause = f"this may not compute what the source's {part.source} does"
                raise OtherFormulaError(cause, s.whole)
            image = self.workspace.function(len(s.iterators), part.instance)
            for piece, points in self._among_pieces(part.source, own, image):
                for each in group:
                    left = self.unmapped[each]
                    need(points.is_subset(left), f"the target's {each.name} is mapped twice")
                    self.unmapped[each] = left.subtract(points)
                date = [row.substitute(instance) for row in piece.vector]
                node, counters = self._in_counters(s, points, date)
                yield piece, node, [row.substitute(counters) for row in part.instance]

    def _among_pieces(
        self, name: str, points: isl.Set, image: isl.MultiAff
    ) -> Iterator[tuple[Statement, isl.Set]]:
        """Those of the points whose image is in each piece. Most copies have just one."""
        for piece in self._pieces[name]:
            within = self._instances[piece].preimage_multi_aff(image)
            if not (own := points & within).is_empty():
                is_all = points.is_subset(within)
                yield piece, points if is_all else own
                if is_all:
                    return

    def _follower(self, first: Statement, name: str, gap: int) -> Statement:
        [own, *others] = self._targets[name]
        is_next = own.alpha == first.alpha and own.beta == (*first.beta[:-1], first.beta[-1] + gap)
        is_alike = len(own.iterators) == len(first.iterators)
        need(
            is_next and is_alike and not others, f"the target's {name} does not follow {first.name}"
        )
        return own

    def _in_counters(
        self, s: Statement, points: isl.Set, date: list[Row]
    ) -> tuple[Node, dict[int | str, Row]]:
        """A loop that falls is turned round. Any other row becomes a variable of its own."""
        count, domain = len(s.iterators), s.instances
        variables = [*map(Row.atom, range(count))]
        rows = list(s.alpha)
        counters: dict[int | str, Row] = dict(enumerate(rows))
        if s.depth != count or any(r not in (x, -x) for r, x in zip(rows, variables, strict=True)):
            dates = self.workspace.map("", anonymous(count), rows, domain)
            dates = dates.intersect_params(self._context)
            need(dates.is_injective(), f"two instances of the target's {s.name} have no order")
            counters, rows = {k: Row.atom(s.depth + k) for k in range(count)}, rows + variables
        if rows != variables:
            points = points.apply(self.workspace.map("", anonymous(count), rows))
        own = tuple(row.substitute(counters) for row in date)
        return Node(s.beta, len(rows), domain.substitute(counters), own, points), counters

    def _do_the_same(self, part: Mapped, instance: dict[int | str, Row], points: isl.Set) -> bool:
        """By their formulas. If the source's file shows none, only its accesses can be compared."""
        own, others = self._ours[part.source], [self._theirs[part.target]]
        others += (self._theirs[name] for name in part.followers)

        def are_equal(ours: Iterable[Row], theirs: Iterable[Row]) -> bool:
            gaps = [a.substitute(instance) - b for a, b in zip(ours, theirs, strict=True)]
            return agree(self.workspace, points, gaps)

        if not (body := own.body or own.sketch):
            accesses = [a for other in others for a in other.accesses or ()]
            return _access_alike(own.accesses or (), accesses, are_equal)
        need(all(c.body or c.sketch for c in others), f"the target's {part.target} is not known")
        parts = [part for other in others for part in other.body or other.sketch or ()]
        wraps = all(other.wraps for other in others)
        return _compute_alike(formula(body, own.wraps), formula(parts, wraps), are_equal)

    def need_all(self, piece: Statement, copies: list[tuple[Node, list[Row]]]) -> None:
        """The date goes with each instance, since it spares isl the counters of the tiles."""
        loops = [k for k, row in enumerate(piece.vector) if not row.is_number]
        rest = [k for k in range(len(piece.iterators)) if Row.atom(k) not in piece.alpha]
        rows = [*(piece.vector[k] for k in loops), *map(Row.atom, rest)]
        left = self._image(self._instances[piece], rows)
        # Unrolled copies differ by constants. One by one, they would leave a part for each residue.
        alike: dict[object, list[tuple[isl.Set, list[Row]]]] = {}
        for node, instance in copies:
            own = [*(node.date[k] for k in loops), *(instance[k] for k in rest)]
            key = str(node.points), *(row.terms for row in own)
            alike.setdefault(key, []).append((node.points, own))
        for (points, first), *others in alike.values():
            image = self._image(points, first)
            if others:
                image = image.sum(self._offsets(first, [own for _, own in others]))
            left = left.subtract(image).coalesce()
        need(left.is_empty(), f"the target may leave out instances of {piece.whole}")

    def _offsets(self, first: list[Row], others: list[list[Row]]) -> isl.Set:
        """{ own - first : own is first, or one of the others }"""
        gaps = ([a - b for a, b in zip(own, first, strict=True)] for own in (first, *others))
        points = (self.workspace.map("", (), gap).range() for gap in gaps)
        return reduce(lambda a, b: a.union(b).coalesce(), points)

    def _image(self, points: isl.Set, rows: list[Row]) -> isl.Set:
        return points.apply(self.workspace.map("", anonymous(points.dim(isl.dim_type.set)), rows))


_AreEqual = Callable[[Iterable[Row], Iterable[Row]], bool]


def _compute_alike(own: Term, other: Term, are_equal: _AreEqual) -> bool:
    if not (own.may_become(other) and are_equal(own.rows, other.rows)):
        return False
    return any(
        all(_compute_alike(a, b, are_equal) for a, b in zip(own.operands, order, strict=True))
        for order in other.operand_orders()
    )


def _access_alike(ours: Iterable[Access], theirs: Iterable[Access], are_equal: _AreEqual) -> bool:
    def shape(a: Access) -> object:
        return a.array, a.is_write, [row is None for row in a.subscripts]

    def rows(a: Access) -> list[Row]:
        return [row for row in a.subscripts if row is not None]

    same = [
        (a, b) for a in ours for b in theirs if shape(a) == shape(b) and are_equal(rows(a), rows(b))
    ]
    return {a for a, _ in same} == {*ours} and {b for _, b in same} == {*theirs}
