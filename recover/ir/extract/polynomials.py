"""Products of counters and sizes as atoms of rows, and rows as expressions again."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial, reduce

from recover.ir import build
from recover.ir.extract.point import Point
from recover.ir.extract.sizes import Sizes
from recover.ir.nodes import Const, Expr, Op, Scalar
from recover.poly import piecewise
from recover.poly.domain import EVERYWHERE, NOWHERE, Domain
from recover.poly.piecewise import Choice, Extreme, Piecewise, at_least
from recover.poly.row import ZERO, Atom, Floor, Row, atom_order, atom_varies
from recover.poly.scop import c_types

_VARYING = "*"
"""It starts the name of a product with a counter in it, which never gets as far as isl."""


def product(left: Piecewise, right: Piecewise, point: Point) -> Piecewise:
    """Multiplied out. Each product of atoms is an atom of its own."""
    left, right = (as_choices(without_cases(value, point)) for value in (left, right))
    times = partial(row_product, point=point)
    return piecewise.mapped(left, lambda one: piecewise.mapped(right, partial(times, one)))


def row_product(one: Row, other: Row, point: Point) -> Row:
    total = one * other.constant + Row(other.terms) * one.constant
    for a, first in one.terms:
        for b, second in other.terms:
            factors = (*factors_of(a, point.sizes), *factors_of(b, point.sizes))
            total += monomial(factors, point) * (first * second)
    return total


def without_cases(value: Piecewise, point: Point) -> Piecewise:
    if isinstance(value, Row):
        return value
    cases = fewest_cases(value, point)
    return cases[0][1] if len(cases) == 1 else value


def fewest_cases(value: Piecewise, point: Point) -> list[tuple[Domain, Row]]:
    """Those that can occur, with one row for several where it does for all.

    So `n` does for what a loop and its remainder step over, even if one of them does not run.
    """
    found = _merged([case for case in piecewise.cases(value) if point.can_meet(case[0])], point)
    if len(found) > 1:
        exact = [(where, reduced(row, point.within(where), {})) for row, where in found.items()]
        found = min(found, _merged(exact, point), key=len)
    return [(where if len(found) > 1 else EVERYWHERE, row) for row, where in found.items()]


def _merged(cases: Iterable[tuple[Domain, Row]], point: Point) -> dict[Row, Domain]:
    found: dict[Row, Domain] = {}
    for where, row in cases:
        found[row] = found.get(row, NOWHERE) | where
    for row in sorted(found, key=lambda row: len(row.floors()), reverse=True):
        here, others = point.within(found[row]), (other for other in found if other != row)
        if (same := next((own for own in others if _is_zero(own - row, here)), None)) is not None:
            found[same] = point.tidied(found[same] | found.pop(row))
    return found


def _is_zero(row: Row, point: Point) -> bool:
    """A sum of products is, if the multiples of some factor and the other terms both are."""
    terms = [(factors_of(atom, point.sizes), weight) for atom, weight in row.terms]
    products = [factors for factors, _ in terms if factors[1:]]
    if not products:
        return not row or (not row.is_number and point.implies(piecewise.equal(row, ZERO)))
    for factor in dict.fromkeys(products[0]):
        multiples, others = ZERO, Row.number(row.constant)
        for factors, weight in terms:
            rest = [*factors]
            if factor in rest:
                rest.remove(factor)
                multiples += monomial(tuple(rest), point) * weight
            else:
                others += monomial(factors, point) * weight
        is_nothing = _is_zero(multiples, point) or _is_zero(Row.atom(factor), point)
        if is_nothing and _is_zero(others, point):
            return True
    return False


def reduced(row: Row, known: Point, values: Mapping[int | str, Row]) -> Row:
    """With `values` for some sizes, and `n` for `4 * floor(n / 4)` if that is known to be exact.

    Floors of counters stay, unless the point is within loops.
    """
    total = Row.number(row.constant)
    for atom, weight in row.terms:
        factors = factors_of(atom, known.sizes)
        parts = [Row.atom(factor).substitute(values) for factor in factors]
        for k, factor in enumerate(factors):
            is_known = bool(known.counters) or not atom_varies(factor)
            if isinstance(factor, Floor) and is_known and not weight % factor.divisor:
                low, high = known.extent(factor.numerator % factor.divisor)
                if low is not None and low == high:
                    parts[k] = (factor.numerator - low).substitute(values)
                    weight //= factor.divisor
        term = reduce(lambda a, b: row_product(a, b, known), parts)
        total += term * weight
    return total


def as_choices(value: Piecewise) -> Piecewise:
    """A minimum has to become a test before products join it, since no test can hold these."""
    if isinstance(value, Row):
        return value
    sides = as_choices(value.left), as_choices(value.right)
    if isinstance(value, Choice):
        return Choice(value.condition, *sides)
    low, high = (value.left, value.right) if value.is_min else (value.right, value.left)
    return Choice(at_least(high, low), *sides)


def factors_of(atom: Atom, sizes: Sizes) -> tuple[Atom, ...]:
    return sizes.found.products.get(atom, (atom,)) if isinstance(atom, str) else (atom,)


def monomial(atoms: tuple[Atom, ...], point: Point) -> Row:
    """A product of sizes is a parameter."""
    products, factors = point.sizes.found.products, tuple(sorted(atoms, key=atom_order))
    if len(factors) < 2:
        return Row.atom(factors[0]) if factors else Row.number(1)
    name = next((name for name, own in products.items() if own == factors), None)
    if any(map(atom_varies, factors)):
        name = name or f"{_VARYING}{len(products)}"
    elif name is None or name not in point.sizes.parameters:  # One that was unused is dropped.
        anywhere = Point(point.sizes)
        [(atom, _)] = point.sizes.parameter(_Formulas(anywhere, Scalar.LONG).term(factors)).terms
        name = str(atom)
    products[name] = factors
    return Row.atom(name)


def rows_in(value: Piecewise) -> Iterator[Row]:
    if isinstance(value, Row):
        yield value
    else:
        yield from (*rows_in(value.left), *rows_in(value.right))


def varying_products(value: Piecewise) -> list[str]:
    atoms = (atom for row in rows_in(value) for atom, _ in row.terms)
    return [atom for atom in atoms if isinstance(atom, str) and atom.startswith(_VARYING)]


def is_affine(value: Piecewise) -> bool:
    return not varying_products(value)


def formula(value: Piecewise, point: Point, type_: Scalar) -> Expr:
    """An expression for a value that the type holds. It is computed in `int` only if all is."""
    atoms = (atom for row in rows_in(value) for atom in row.atoms())
    return build.cast(_formulas(atoms, point, type_).value(value), type_, is_exact=True)


def test(domain: Domain, point: Point) -> Expr:
    """An expression for a condition."""
    return _formulas(domain.atoms(), point, Scalar.INT).condition(domain)


def _formulas(atoms: Iterable[Atom], point: Point, type_: Scalar) -> "_Formulas":
    factors = (f for atom in atoms for f in factors_of(atom, point.sizes))
    wide = _Formulas(point, Scalar.LONG)
    types = {wide.variable(f).type for f in factors if not isinstance(f, Floor)}
    are_narrow = all(c_types.promoted(str(each)) == "int" for each in (type_, *types))
    return _Formulas(point, Scalar.INT) if are_narrow else wide


class _Formulas:
    def __init__(self, point: Point, type_: Scalar) -> None:
        self._point, self._type = point, type_

    def value(self, value: Piecewise) -> Expr:
        if isinstance(value, Row):
            return self._row(value)
        sides = self.value(value.left), self.value(value.right)
        if isinstance(value, Extreme):
            return Op(self._type, "min" if value.is_min else "max", sides)
        return build.select(self.condition(value.condition), *sides)

    def variable(self, atom: int | str) -> Expr:
        if isinstance(atom, int):
            return build.read(self._point.counters[atom])
        return self._point.sizes.parameters[atom]

    def term(self, factors: tuple[Atom, ...]) -> Expr:
        parts = (
            self._floor(f)
            if isinstance(f, Floor)
            else build.cast(self.variable(f), self._type, True)
            for f in factors
        )
        return reduce(lambda left, right: build.binary(left, "*", right), parts)

    def _number(self, value: int) -> Expr:
        return Const(self._type if abs(value) < 2**31 else Scalar.LONG, value)

    def _row(self, row: Row) -> Expr:
        terms = []
        for atom, weight in row.terms:
            term = self.term(factors_of(atom, self._point.sizes))
            scaled = (
                term if abs(weight) == 1 else build.binary(self._number(abs(weight)), "*", term)
            )
            terms.append((weight < 0, scaled))
        if not terms:
            return self._number(row.constant)
        if row.constant:
            terms.append((row.constant < 0, self._number(abs(row.constant))))
        (is_negative, total), *others = sorted(terms, key=lambda term: term[0])
        total = Op(total.type, "-", (total,)) if is_negative else total
        for is_negative, term in others:
            total = build.binary(total, "-" if is_negative else "+", term)
        return total

    def _floor(self, floor: Floor) -> Expr:
        is_natural = self._point.implies(at_least(floor.numerator, ZERO))
        operator = "/" if is_natural else "floord"
        return build.binary(self._row(floor.numerator), operator, self._number(floor.divisor))

    def condition(self, domain: Domain) -> Expr:
        def joined(operator: str, tests: list[Expr], empty: Expr) -> Expr:
            return reduce(lambda a, b: build.binary(a, operator, b), tests or [empty])

        def test(subject: Row, relation: str, bound: Row) -> Expr:
            return build.binary(self._row(subject), relation, self._row(bound))

        parts = (own for part in domain.parts for own in Domain.of(*part).parts)
        conjunctions = [joined("&&", [test(*c.sides()) for c in p], build.ONE) for p in parts]
        return joined("||", conjunctions, build.ZERO)
