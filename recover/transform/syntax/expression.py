"""The syntax of rows and of conditions on them, which is close to isl's."""

from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from itertools import product
from math import lcm
from typing import NamedTuple, cast

from recover.poly import piecewise
from recover.poly.domain import EVERYWHERE, NOWHERE, Domain
from recover.poly.piecewise import Extreme, Piecewise
from recover.poly.row import Row
from recover.poly.size import within_limits
from recover.support import limits
from recover.support.errors import LimitError, Text
from recover.transform.syntax.tokens import Token, Tokens

Resolver = Callable[[Token], Row]
"""Gives the meaning of a name, or raises."""

KEYWORDS = frozenset({"and", "or", "not", "mod", "true", "false"})
_TRUTHS = {"true": EVERYWHERE, "false": NOWHERE}
_ROUNDINGS = ("floor", "ceil", "floord", "ceild")
_CLOSING = {"(": ")", "[": "]", "⌊": "⌋", "⌈": "⌉"}
RELATIONS = ("<", "<=", ">", ">=", "=", "==", "!=")


class Quotient(NamedTuple):
    """A value on its way to being a row: division is exact within `floor(…)`."""

    top: Row
    bottom: int = 1


Parsed = Quotient | Extreme | Domain


class ExpressionParser:
    """Reads rows and conditions from a cursor.

    A bare `/` rounds down, as in Pluto's log, and `2t` is a product. Where a value can stand, a
    name that is `declared` is a variable, even if it is spelt as a keyword.
    """

    def __init__(self, tokens: Tokens, resolve: Resolver, declared: Container[str] = ()) -> None:
        self._tokens = tokens
        self._variable_names = declared
        self._resolve = resolve
        self._exact = False
        self._spaces_separate = False
        self._in_condition = False

    def row(self, spaces_separate: bool = False) -> Row:
        """One row. Where spaces separate rows, `i -j` is two of them and `i - j` is one."""
        self._spaces_separate, self._in_condition = spaces_separate, False
        with self._located():
            return self._as_row(self._tokens.next.start, self._sum())

    def condition(self) -> Domain:
        self._spaces_separate, self._in_condition = False, True
        with self._located():
            return self._as_domain(self._tokens.next.start, self._disjunction())

    @contextmanager
    def _located(self) -> Iterator[None]:
        start = self._tokens.next.start
        try:
            yield
        except LimitError as error:
            raise LimitError(
                error.cause, error.location or self._tokens.text.locate(start)
            ) from None

    def _disjunction(self) -> Parsed:
        start, value = self._tokens.next.start, self._conjunction()
        while self._tokens.next.text in ("or", "||"):
            value = self._as_domain(start, value) | self._operand(self._conjunction)
            _check_constraint_count(sum(map(len, value.parts)))
        return value

    def _conjunction(self) -> Parsed:
        start, value = self._tokens.next.start, self._negation()
        if self._tokens.next.text not in ("and", "&&"):
            return value
        cases = [self._as_domain(start, value)]
        while self._tokens.next.text in ("and", "&&"):
            cases.append(self._operand(self._negation))
            _check_constraint_count(len(cases))
        return conjunction(cases)

    def _negation(self) -> Parsed:
        word = self._tokens.next.text
        if word not in ("not", "!") or word in self._variable_names:
            return self._comparison()
        with self._tokens.nested():
            return negation(self._operand(self._negation))

    def _operand(self, parse: Callable[[], Parsed]) -> Domain:
        """The condition after the operator at the cursor."""
        self._tokens.take()
        return self._as_domain(self._tokens.next.start, parse())

    def _comparison(self) -> Parsed:
        tokens = self._tokens
        start, left = tokens.next.start, self._list()
        if tokens.next.text not in RELATIONS:
            if len(left) > 1:
                raise tokens.unexpected("a comparison")
            if tokens.last.start == start and tokens.last.text in _TRUTHS:
                return _TRUTHS[tokens.last.text]
            return left[0]
        cases: list[Domain] = []
        while tokens.next.text in RELATIONS:
            relation, right = tokens.take().text, self._list()
            _check_constraint_count(len(cases) + _width(left) * _width(right))
            cases += (self._compare(start, a, relation, b) for a, b in product(left, right))
            left = right
        return conjunction(cases)

    def _list(self) -> list[Parsed]:
        values = [self._sum()]
        while self._tokens.accept(","):
            values.append(self._sum())
            _check_constraint_count(len(values))
        return values

    def _compare(self, start: int, a: Parsed, relation: str, b: Parsed) -> Domain:
        (left, m), (right, n) = self._as_fraction(start, a), self._as_fraction(start, b)
        if m != n:
            left, right = piecewise.scaled(left, n), piecewise.scaled(right, m)
        if relation in ("=", "==", "!="):
            equal = piecewise.equal(left, right)
            return negation(equal) if relation == "!=" else equal
        low, high = (left, right) if "<" in relation else (right, left)
        return piecewise.at_least(high, low, margin="=" not in relation)

    def _sum(self) -> Parsed:
        tokens = self._tokens
        start, value = tokens.next.start, self._product()
        while tokens.next.text in ("+", "-"):
            if self._spaces_separate and tokens.next.spaced and not tokens.peek().spaced:
                break
            sign = 1 if tokens.take().text == "+" else -1
            a, b = self._as_quotient(start, value), self._as_quotient(start, self._product())
            bottom = lcm(a.bottom, b.bottom)
            top = a.top * (bottom // a.bottom) + b.top * (sign * bottom // b.bottom)
            value = self._bounded(start, top, bottom)
        return value

    def _product(self) -> Parsed:
        tokens = self._tokens
        start, value = tokens.next.start, self._factor()
        while True:
            if (
                self._spaces_separate
                and tokens.next.spaced
                and tokens.next.text in self._variable_names
            ):
                return value
            if tokens.accept("/", "//", "%", "mod"):
                value = self._divide(start, value, tokens.last.text)
            elif tokens.accept("*") or self._implies_product():
                value = self._multiply(start, value, self._multiplicand())
            else:
                return value

    def _multiplicand(self) -> Parsed:
        return self._factor()

    def _multiply(self, start: int, left: Parsed, right: Parsed) -> Quotient:
        a, b = self._as_quotient(start, left), self._as_quotient(start, right)
        if not (a.top.is_number or b.top.is_number):
            raise self._tokens.error("not affine: a product needs a number on one side", start)
        top = a.top * b.top.constant if b.top.is_number else b.top * a.top.constant
        return self._bounded(start, top, a.bottom * b.bottom)

    def _implies_product(self) -> bool:
        last, following = self._tokens.last, self._tokens.next
        if last.kind != "number" or following.spaced or following.text in KEYWORDS:
            return False
        return following.kind == "name" or following.text in ("(", "⌊", "⌈")

    def _divide(self, start: int, value: Parsed, operator: str) -> Quotient:
        divisor = self._as_divisor(start, self._factor())
        if operator in ("%", "mod"):
            return self._bounded(start, self._as_row(start, value) % divisor, 1)
        quotient = self._as_quotient(start, value)
        if self._exact and operator == "/":
            return self._bounded(start, quotient.top, quotient.bottom * divisor)
        return self._rounded(start, quotient.top, quotient.bottom * divisor)

    def _factor(self) -> Parsed:
        tokens = self._tokens
        token = tokens.next
        if token.kind == "number":
            return Quotient(Row.number(tokens.integer()))
        if tokens.accept("-", "+"):
            with tokens.nested():
                value = self._as_quotient(token.start, self._factor())
            return Quotient(-value.top, value.bottom) if token.text == "-" else value
        if token.text == "(":
            return self._bracketed(self._disjunction if self._in_condition else self._sum)
        if token.text in ("⌊", "⌈"):
            name = token._replace(text="floor" if token.text == "⌊" else "ceil")
            return self._bracketed(lambda: self._rounding(name), exact=True)
        if token.text in self._variable_names:
            following = tokens.peek()
            if following.text != "(" or following.spaced:
                return Quotient(self._resolve(tokens.take()))
        if self._in_condition and tokens.accept(*_TRUTHS):
            return _TRUTHS[token.text]
        if token.kind != "name" or token.text in KEYWORDS or "." in token.text:
            raise tokens.unexpected("a number, a name or '('")
        tokens.take()
        known = token.text in (*_ROUNDINGS, "min", "max", "exists")
        if tokens.next.text == "(" and (known or not tokens.next.spaced):
            return self._call(token)
        return Quotient(self._resolve(token))

    def _call(self, name: Token) -> Parsed:
        tokens, start = self._tokens, name.start
        if name.text in _ROUNDINGS:
            return self._bracketed(lambda: self._rounding(name), exact=True)
        if name.text in ("min", "max") and self._in_condition:
            return self._bracketed(lambda: self._extreme(name))
        if name.text == "exists":
            raise tokens.error("write strides with 'mod' or 'floor', not with 'exists'", start)
        raise tokens.error(f"not affine: {name.text}(…) cannot be part of a row", start)

    def _extreme(self, name: Token) -> Parsed:
        rows = [self._as_row(name.start, value) for value in self._list()]
        value = piecewise.extreme_of(name.text == "min", rows)
        return value if isinstance(value, Extreme) else Quotient(cast(Row, value))

    def _rounding(self, name: Token) -> Quotient:
        value = self._as_quotient(name.start, self._sum())
        top, bottom = value.top, value.bottom
        if name.text.endswith("d"):
            self._tokens.expect(",")
            bottom *= self._as_divisor(name.start, self._sum())
        return self._rounded(name.start, top + (bottom - 1) if "ceil" in name.text else top, bottom)

    def _bracketed(self, parse: Callable[[], Parsed], exact: bool = False) -> Parsed:
        outside = self._exact, self._spaces_separate
        self._exact, self._spaces_separate = exact or self._exact, False
        with self._tokens.nested():
            closing = _CLOSING[self._tokens.take().text]
            value = parse()
            self._tokens.expect(closing)
        self._exact, self._spaces_separate = outside
        return value

    def _rounded(self, start: int, top: Row, bottom: int) -> Quotient:
        return self._bounded(start, top.floor(bottom), 1)

    def _bounded(self, start: int, top: Row, bottom: int) -> Quotient:
        return Quotient(within_limits(top), self._tokens.bounded(bottom, start))

    def _as_divisor(self, start: int, value: Parsed) -> int:
        row = self._as_row(start, value)
        if not row.is_number or row.constant < 1:
            raise self._tokens.error("not affine: a divisor must be a positive number", start)
        return row.constant

    def _as_fraction(self, start: int, value: Parsed) -> tuple[Piecewise, int]:
        if isinstance(value, Extreme):
            return value, 1
        quotient = self._as_quotient(start, value)
        return quotient.top, quotient.bottom

    def _as_quotient(self, start: int, value: Parsed) -> Quotient:
        if isinstance(value, Extreme):
            raise self._tokens.error("min and max must be a whole side of a comparison", start)
        if isinstance(value, Domain):
            raise self._tokens.error("expected a value, found a condition", start)
        return value

    def _as_row(self, start: int, value: Parsed) -> Row:
        quotient = self._as_quotient(start, value)
        if quotient.bottom != 1:
            raise self._tokens.error("a fraction here needs a floor(…) of its own", start)
        return quotient.top

    def _as_domain(self, start: int, value: Parsed) -> Domain:
        if not isinstance(value, Domain):
            raise self._tokens.error("expected a condition, such as 'i < N'", start)
        return value


def conjunction(cases: list[Domain]) -> Domain:
    if len(cases) == 1:
        return cases[0]
    _check_constraint_count(sum(max(map(len, case.parts), default=0) for case in cases))
    domain = Domain.of(*(c for case in cases if len(case.parts) == 1 for c in case.parts[0]))
    for case in cases:
        if len(case.parts) != 1:
            domain &= case
            _check_constraint_count(sum(map(len, domain.parts)))
    return domain


def negation(domain: Domain) -> Domain:
    return conjunction([~Domain((part,)) for part in domain.parts])


def _width(values: list[Parsed]) -> int:
    return sum(piecewise.size(value) if isinstance(value, Extreme) else 1 for value in values)


def _check_constraint_count(count: int) -> None:
    if count > limits.CONSTRAINTS:
        raise LimitError(f"a condition has more constraints than the limit, {limits.CONSTRAINTS}")


def parse_condition(text: Text, resolve: Resolver) -> Domain:
    """A whole text as one condition."""
    tokens = Tokens(text)
    domain = ExpressionParser(tokens, resolve).condition()
    if tokens.next.kind != "end":
        raise tokens.unexpected("'and', 'or' or the end of the condition")
    return domain
