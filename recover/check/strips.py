"""Obligations 4 and 5 for tiles whose size is no number, which the model has as one tile.

Tiles of any size run x before y if x's position is the lower, or else if the model does. So all
sizes do what the model does if, of two instances that conflict, the model's first never has the
higher position. That is the test for a permutable band. Where tiles run at the same time, or have
a variable of their own, instances that conflict need one position.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product

from recover.check.cells import as_written, workspace_of
from recover.check.correspondence import variables_of
from recover.check.memory import collisions, reductions, scopes
from recover.check.memory.pairs import Pairs, PairSpace
from recover.ir import build
from recover.ir.extract.model import Model, Strip
from recover.ir.printer import quoted
from recover.poly.domain import Domain
from recover.poly.row import Row
from recover.poly.schedule import Statement
from recover.poly.scop.assumptions import NO_OVERFLOW, Assumption, of_reassociation
from recover.poly.scop.kernel import Access
from recover.poly.scop.mismatch import UnmatchedError
from recover.poly.scop.reading import Scop
from recover.poly.scop.variables import Local

_Use = tuple[Statement, Access]


def strip_assumptions(
    model: Model,
    scop: Scop,
    values: Mapping[int | str, Row],
    context: Domain,
    may_reassociate: bool,
) -> Iterator[Assumption]:
    """`scop` is the model's, with `values` for its parameters. A fault is an `UnmatchedError`."""
    if not model.strips:
        return
    check = _Strips(model, scop, values, context, may_reassociate)
    for strip in model.strips:
        yield from check.assumptions(strip)
        for type_ in strip.regrouped:
            if build.is_integer(type_):
                yield NO_OVERFLOW
            elif may_reassociate:
                yield Assumption("reassociation", (), "each tile may have a partial sum of its own")
            else:
                cause = (
                    "each tile has a partial sum, which changes the rounding; give --reassociate"
                )
                raise UnmatchedError(cause, strip.span and strip.span.locate())
    end = f"the end of a tile of size {quoted(model.strips[-1].size)}"
    yield Assumption("no-wrap", (), f"index arithmetic such as {end} does not overflow")


class _Strips:
    def __init__(
        self,
        model: Model,
        scop: Scop,
        values: Mapping[int | str, Row],
        context: Domain,
        may_reassociate: bool,
    ) -> None:
        self._strips, self._values, self._may_reassociate = model.strips, values, may_reassociate
        self._kernel = kernel = replace(as_written(scop), context=context)
        self._workspace, self._variables = workspace_of(kernel), variables_of(scop)
        self._computations = {c.statement: c for c in reductions.reassociated(scop.computations)}

    def assumptions(self, strip: Strip) -> Iterator[Assumption]:
        inner = [s for s in self._kernel.schedule if s.whole in strip.positions]
        marked = [
            loop
            for loop in self._variables.concurrent
            if loop.position // 2 == strip.level and loop.statements == strip.positions.keys()
        ]
        uses: dict[str, list[_Use]] = {}
        for s in inner:
            for access in self._computations[s.whole].accesses or ():
                uses.setdefault(access.array, []).append((s, access))
        for name, own in uses.items():
            users = [*dict.fromkeys(s for s, _ in own)]
            found = (scopes.local_of(self._variables.locals, name, s) for s in users)
            depths = [local.depth if local else 0 for local in found]
            is_shared = min(depths) <= strip.level
            is_apart = bool(marked) or max(depths) > strip.level
            if not (pairs := self._reordered(strip, own, is_apart)):
                continue
            if not (marked and is_shared) and self._is_private(name, users):
                continue
            clauses = [{each for each, _ in loop.reductions} for loop in marked]
            locks = {dict(self._variables.locks).get(s.whole) for s in users}
            lock = locks.pop() if len(locks) == 1 else None
            is_locked = lock and all(loop.respects(lock) for loop in marked)
            is_guarded = is_locked or all(name in each for each in clauses)
            if max(depths) <= strip.level and is_guarded and self._is_reduction(name, users):
                updates = [self._computations[s.whole] for s in users]
                yield from (
                    () if all(map(reductions.is_exact, updates)) else of_reassociation([name])
                )
                yield from [NO_OVERFLOW] if any(map(reductions.may_overflow, updates)) else ()
                continue
            fault = "may race on" if marked else "may change the order of the uses of"
            cause = f"tiles of size {quoted(strip.size)} {fault} {name}"
            sizes = tuple(pairs.smallest()[0].items())
            raise UnmatchedError(cause, strip.span and strip.span.locate(), (sizes,))

    def _reordered(self, strip: Strip, uses: list[_Use], is_apart: bool) -> Pairs | None:
        """{ (x, y) : they conflict, y has the lower position, and x is first or `is_apart` }"""
        for (s, a), (t, b) in product(uses, uses):
            if not (a.is_write or b.is_write):
                continue
            space = PairSpace(self._workspace, len(s.iterators), len(t.iterators))
            ours, theirs = (strip.positions[each.whole].substitute(self._values) for each in (s, t))
            loops = collisions.shared_rows(s, t)
            with self._workspace.query("whether tiles of any size keep the dependences"):
                points = collisions.touching(space, a, b) & space.with_sign((ours, theirs), -1)
                points &= collisions.agreeing(space, loops[: strip.level])
                points &= space.within(s.instances & self._kernel.context, t.instances)
                if not is_apart:
                    points = collisions.ordered(
                        space, points, loops[strip.level :], s.beta < t.beta
                    )
            if pairs := Pairs(space, points):
                return pairs
        return None

    def _is_private(self, name: str, users: list[Statement]) -> bool:
        """Whether each value stays within one iteration of loops that no tile cuts through."""
        groups: dict[tuple[int, ...], set[str]] = {}
        for s in users:
            rows = (each.positions[s.whole] for each in self._strips if s.whole in each.positions)
            depth = 1 + max(atom for row in rows for atom in row.atoms() if isinstance(atom, int))
            groups.setdefault(s.beta[:depth], set()).add(s.whole)
        own = [Local(name, len(path), frozenset(names)) for path, names in groups.items()]
        return next(scopes.stray_values(self._kernel, own), None) is None

    def _is_reduction(self, name: str, users: list[Statement]) -> bool:
        updates = [self._computations[s.whole] for s in users]
        is_one = len({c.reduction for c in updates}) == 1
        is_allowed = self._may_reassociate or all(map(reductions.is_exact, updates))
        return is_one and is_allowed and all(c.reduction and c.reduced == name for c in updates)
