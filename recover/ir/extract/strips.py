"""Loops over tiles whose size is known only at run time, read as if one tile held everything.

    for (o = 0; o < n; o += t)                        for (k = 0; k < 1; k++)
      for (p = o; p < o + t && p < n; p++)     ->       for (p = 0; p < n; p++)

The product of the tile's number and its size is not affine, so a parameter stands for it: the
tile's *origin*, which may be any number, as in Darte and Isoard (CC 2015). Each statement must run
just those of its instances whose *position* q has origin <= q < origin + t, and must do nothing
else with the origin. The tiles then run each instance once, but in another order than the model.
That this changes nothing is for `check/strips.py` to show.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import lcm

import islpy as isl

from recover.ir import build, nodes as ir, walk
from recover.ir.extract import counters
from recover.ir.extract.point import Point
from recover.ir.extract.sizes import StripError
from recover.ir.nodes import Body, Cast, Expr, For, Op, Scalar, Storage, Var
from recover.ir.printer import quoted
from recover.poly import piecewise
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.piecewise import Piecewise, at_least
from recover.poly.row import ZERO, Row
from recover.poly.workspace import domain_of

LONG, _ONE = Scalar.LONG, Row.number(1)


def strip_error(
    size: Expr, cause: str, node: ir.Stmt, way_out: str = "make the size a constant"
) -> StripError:
    cause = f"the tile size {quoted(_widened(size))} is no number, and {cause}; {way_out}"
    return StripError(cause, node.span and node.span.locate())


@dataclass(frozen=True)
class Tiles:
    """A loop over tiles, with the `origin` in the place of each product of its counter.

    Every tile that runs has an origin that `may_run`, and each tile whose origin `must_run` does.
    `facts` hold of the sizes by the way in which they are computed. A `multiple` of the size is
    one that no tile straddles.
    """

    loop: For
    size: Expr
    origin: Var
    name: str
    width: Piecewise
    may_run: Domain
    must_run: Domain
    facts: Domain
    multiple: Piecewise | None
    on_stride: Domain = EVERYWHERE
    """What holds of each origin, if the size is a multiple of the steps of the loops within."""

    def untiled(self, point: Point) -> Point:
        """The instances that get here in any tile."""
        with point.sets(point.known, point.sizes.context(with_values=False)) as (here, sizes):
            at = here.find_dim_by_name(isl.dim_type.param, self.name)
            anywhere = here.project_out(isl.dim_type.param, at, 1).remove_redundancies().coalesce()
            return replace(point, domain=domain_of(anywhere.gist(sizes)))

    def shared_out(self, point: Point) -> tuple[Row, Point] | None:
        """The row by which the tiles share out a statement's instances, and all of those."""
        origin = Row.atom(self.name)
        rows = (c.row * sign for part in point.domain.parts for c in part for sign in (1, -1))
        bounded = (row + origin for row in rows if row.weight(self.name) == -1)
        plain = map(Row.atom, reversed(range(len(point.counters))))
        for row in dict.fromkeys((*bounded, *plain)):
            if not row.varies or self.name in row.atoms():
                continue
            within = at_least(row, origin) & at_least(self.width, row - origin, 1)
            within &= at_least(origin, ZERO) & self.on_stride
            if not point.implies(within):
                continue
            own = point
            if self.multiple is not None and point.implies(at_least(self.multiple, origin, 1)):
                own = point.within(at_least(self.multiple, row, 1))
            in_tile = (untiled := self.untiled(own)).within(within)
            if all(map(in_tile.implies, (own.domain, self.must_run))):
                return row, untiled
        return None


def tiles_of(loop: For, around: Point, preconditions: Domain) -> Tiles | None:
    """None unless the counter times some size bounds the loops or the tests within."""
    counter, sizes = loop.counter, around.sizes
    heads = [*_heads(loop.body)]
    factors = (own[1] for v in walk.subexpressions(*heads) if (own := _factors(v, counter)))
    if not (size := next(factors, None)) or (build.number_in(loop.first), loop.step) != (0, 1):
        return None
    with sizes.attempt():
        width = counters.reader(Point(sizes), "the tile size", size).value(size)
        if not (isinstance(width, Row) and width.is_number):
            origin = Var(sizes.names.unused("origin"), LONG, Storage.TEMPORARY)
            tiles = _tiles(loop, around, preconditions, size, width, origin)
            return _on_stride(tiles, around.within(preconditions))
    return None


def _tiles(
    loop: For, around: Point, preconditions: Domain, size: Expr, width: Piecewise, origin: Var
) -> Tiles:
    sizes = around.sizes
    multiple = _multiple(_widened(size), Point(sizes).within(preconditions))
    [name] = map(str, (start := sizes.parameter(build.read(origin))).atoms())
    # A parameter that is no plain variable is dropped from the SCoP if no row needs it.
    sizes.parameters[name] = Cast(LONG, build.read(origin), is_exact=True)
    is_positive, is_natural, facts = at_least(width, _ONE), at_least(start, ZERO), EVERYWHERE

    def moved(value: Expr) -> Expr:
        factors = _factors(value, loop.counter)
        if factors and _widened(factors[1]) == _widened(size):
            inner = replace(around, counters=(*around.counters, loop.counter))
            number = counters.reader(inner, "the tile", value).value(factors[0])
            ahead = piecewise.difference(number, Row.atom(len(around.counters)))
            if ahead in (ZERO, _ONE):
                own = build.read(origin)
                end = build.binary(own, "+", build.cast(size, LONG, is_exact=True))
                return build.cast(end if ahead == _ONE else own, value.type, is_exact=True)
        return walk.with_operands(value, moved) if loop.counter in walk.variables(value) else value

    def assume_positive(value: Expr, runs: Domain) -> None:
        """Where the first tile `runs`, this may bind a size of the tiles, but not their extent."""
        own = counters.reader(Point(sizes), "the tile size", value).value(value)
        if around.implies(condition := at_least(own, _ONE)):
            return
        if any(own == Row.atom(atom) for atom in runs.atoms()):  # As in `o + t <= n`.
            runs = EVERYWHERE
        first = around.within(preconditions & runs)
        extent = {atom for atom in runs.atoms() if isinstance(atom, str)}
        if not (_is_rounded_up(value, first) or _can_ensure(condition, first, extent)):
            raise strip_error(size, "the tiles may not advance", loop, "make the size at least 1")
        sizes.assume(condition, "so that the tiles advance")

    test, reader = moved(loop.test), counters.bound(around, "the number of tiles", loop.test)
    count = _count(loop)
    if loop.counter not in walk.variables(test):
        may_run = must_run = is_natural & reader.within(is_natural).condition(test)
        assume_positive(size, must_run.substitute({name: ZERO}))
        later = must_run.substitute({name: start + 1}) & is_natural
        if not around.within(later).implies(must_run):
            raise reader.refusal("it can fail and later hold again", test)
    elif count and (end := _covered(count, size)):
        may_run, must_run = is_natural, at_least(extent := reader.value(end), start, 1)
        assume_positive(size, at_least(extent if multiple is None else multiple, _ONE))
        is_exact = isinstance(own := _widened(count), Op) and own.operator == "/"
        if is_exact and multiple is not None:
            last = piecewise.added(extent, piecewise.difference(width, _ONE))
            if around.implies(piecewise.equal(last, multiple)):
                may_run &= (must_run := at_least(multiple, start, 1))
    elif count and (end := _covered(size, count)):
        parts = counters.reader(Point(sizes), "the count", count).value(count)
        extent = counters.bound(Point(sizes), "the tiles' extent", end).value(end)
        assume_positive(count, at_least(extent, _ONE))
        may_run, must_run = is_natural | ~is_positive, at_least(extent, start, 1)
        facts = is_positive | at_least(ZERO, extent) | at_least(ZERO, parts)
    else:
        raise reader.refusal("it is not known to reach the last tile", test)
    body = _absolute(walk.rewritten(loop.body, moved), origin)
    return Tiles(
        replace(loop, body=body),
        _widened(size),
        origin,
        name,
        width,
        may_run,
        must_run,
        facts,
        multiple,
    )


def _is_rounded_up(size: Expr, point: Point) -> bool:
    """Whether it is a quotient that is positive here if its divisor is."""
    parts = (part for part in walk.subexpressions(size) if isinstance(part, Op))
    ends = (_covered(size, part.operands[1]) for part in parts if part.operator in ("/", "ceild"))
    extents = (counters.bound(point, "the extent", end).value(end) for end in ends if end)
    return any(point.implies(at_least(extent, _ONE)) for extent in extents)


def _can_ensure(condition: Domain, point: Point, given: set[str]) -> bool:
    """Whether, at any values of the `given` parameters, the others can meet the condition."""
    sizes = point.sizes
    used = {var for name in given for var in walk.variables(sizes.parameters[name])}
    with point.sets(point.known, point.known & condition) as (every, some):
        for at, (name, value) in enumerate(sizes.parameters.items()):
            is_derived = not isinstance(value, ir.Read) and used.intersection(walk.variables(value))
            if name not in given and not is_derived:
                some = some.eliminate(isl.dim_type.param, at, 1)
        return bool(every <= some)


def _on_stride(tiles: Tiles, point: Point) -> Tiles:
    loops = (node for node in walk.statements(tiles.loop.body) if isinstance(node, For))
    steps = {abs(loop.step) for loop in loops if tiles.origin in walk.variables(loop.first)}
    rests = {step: piecewise.remainder(tiles.width, step) for step in steps - {1}}
    stride = lcm(*(s for s, rest in rests.items() if point.implies(piecewise.equal(rest, ZERO))))
    holds = piecewise.equal(Row.atom(tiles.name) % stride, ZERO)
    return replace(tiles, may_run=tiles.may_run & holds, on_stride=holds)


def _multiple(size: Expr, point: Point) -> Piecewise | None:
    """What a precondition says that the size divides."""
    for name, value in [*point.sizes.parameters.items()]:
        match value:
            case ir.Select(then=Op(operator="%", operands=(extent, divisor))):
                is_ours = _widened(divisor) == size and value.test == divisor
                if is_ours and point.implies(piecewise.equal(Row.atom(name), ZERO)):
                    return counters.bound(point, "the extent", extent).value(extent)
    return None


def _heads(body: Body) -> Iterator[Expr]:
    for node in walk.statements(body):
        yield from walk.own_expressions(node) if isinstance(node, For | ir.If) else ()


def _factors(value: Expr, counter: Var) -> tuple[Expr, Expr] | None:
    """Those of a product of the counter and something else, in that order."""
    if isinstance(value, Op) and value.operator == "*" and build.is_integer(value.type):
        for own, other in (value.operands, value.operands[::-1]):
            if walk.variables(own) == [counter] and counter not in walk.variables(other):
                return (own, other) if walk.variables(other) else None
    return None


def _widened(value: Expr) -> Expr:
    """What it was before its conversions to 64 bits, which keep any positive value."""
    is_wide = value.type in (LONG, Scalar.UNSIGNED_LONG)
    if isinstance(value, Cast) and is_wide and build.is_integer(value.operand.type):
        return _widened(value.operand)
    return value


def _count(loop: For) -> Expr | None:
    match loop.test:
        case Op(operator="<", operands=(left, right)) if _widened(left) == build.read(loop.counter):
            return right
    return None


def _covered(quotient: Expr, divisor: Expr) -> Expr | None:
    """An extent e with: if 1 <= e and 1 <= divisor, then e <= quotient * divisor."""

    def dividend(value: Expr, operator: str = "/") -> Expr | None:
        value = _widened(value)
        is_division = isinstance(value, Op) and value.operator == operator
        operands = walk.operands(value)
        is_ours = is_division and _widened(operands[1]) == _widened(divisor)
        return build.cast(operands[0], LONG) if is_ours else None

    if top := dividend(quotient, "ceild"):
        return top
    if top := dividend(quotient):
        return build.binary(build.binary(top, "+", build.ONE), "-", build.cast(divisor, LONG))
    match _widened(quotient):
        case Op(operator="+", operands=(first, second)):
            for part, other in ((first, second), (second, first)):
                top, rest = dividend(part), _widened(other)
                if top and build.number_in(other) == 1:
                    return build.binary(top, "+", build.ONE)
                if top and isinstance(rest, Op) and rest.operator in ("!=", ">"):
                    remainder, zero = rest.operands
                    if dividend(remainder, "%") == top and build.number_in(zero) == 0:
                        return top
    return None


def _absolute(body: Body, origin: Var) -> Body:
    """Each loop that counts from the origin gets a counter that does not."""

    def changed(node: ir.Stmt) -> ir.Stmt:
        node = walk.with_bodies(node, lambda inner: _absolute(inner, origin))
        if not (isinstance(node, For) and _counts_from(node, origin)):
            return node
        old, start = node.counter, build.read(origin)
        counter = replace(old, type=LONG)
        offset = Cast(LONG, build.binary(build.read(counter), "-", start), is_exact=True)

        def shifted(value: Expr) -> Expr:
            return walk.with_values(value, {old: build.cast(offset, old.type, is_exact=True)})

        first = build.binary(start, "+", build.cast(node.first, LONG))
        inner = walk.rewritten(node.body, shifted)
        return replace(node, counter=counter, first=first, test=shifted(node.test), body=inner)

    return tuple(map(changed, body))


def _counts_from(loop: For, origin: Var) -> bool:
    """Whether its counter does not start at the origin, but a comparison has the two."""
    is_narrow = loop.counter.type not in (Scalar.INT, LONG, Scalar.UNSIGNED_LONG, Scalar.LONG_LONG)
    is_outer = any(_factors(v, loop.counter) for v in walk.subexpressions(loop.test))
    first = loop.first
    while isinstance(first, ir.ExitValue):
        first = first.first
    if is_narrow or is_outer or loop.step < 0 or origin in walk.variables(first):
        return False
    others = {node.counter for node in walk.statements(loop.body) if isinstance(node, For)}
    parts = walk.subexpressions(loop.test, *_heads(loop.body))
    compared = (v for v in parts if isinstance(v, Op) and v.operator in build.COMPARISONS)
    return any(
        {loop.counter, origin} <= (used := {*walk.variables(v)}) and others.isdisjoint(used)
        for v in compared
    )
