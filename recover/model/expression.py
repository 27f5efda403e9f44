"""The syntax of rows and of conditions on them, which is close to isl's."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from math import lcm

from recover.model.domain import EVERYWHERE, NOWHERE, Constraint, Domain
from recover.model.errors import LimitError, Text
from recover.model.row import Row
from recover.model.tokens import Token, Tokens

Resolver = Callable[[Token], Row]
"""Gives the meaning of a name, or raises."""

_KEYWORDS = frozenset({"and", "or", "not", "mod", "true", "false"})
_ROUNDINGS = ("floor", "ceil", "floord", "ceild")
_RELATIONS = ("<", "<=", ">", ">=", "=", "==", "!=")


@dataclass(frozen=True, slots=True)
class _Quotient:
    """A value on its way to being a row: division is exact within `floor(…)`."""

    top: Row
    bottom: int = 1


@dataclass(frozen=True, slots=True)
class _Extremum:
    function: str
    rows: list[Row]


_Value = _Quotient | _Extremum | Domain


class ExpressionParser:
    """Reads rows and conditions from a cursor.

    A bare `/` rounds down, as in Pluto's log, and `2t` is a product.
    """

    def __init__(self, tokens: Tokens, resolve: Resolver) -> None:
        self._tokens = tokens
        self._resolve = resolve
        self._exact = False
        self._spaces_separate = False
        self._in_condition = False

    def row(self, spaces_separate: bool = False) -> Row:
        """One row. Where spaces separate rows, `i -j` is two of them and `i - j` is one."""
        self._spaces_separate, self._in_condition = spaces_separate, False
        return self._as_row(self._tokens.next.start, self._sum())

    def condition(self) -> Domain:
        self._spaces_separate, self._in_condition = False, True
        start = self._tokens.next.start
        try:
            return self._as_domain(start, self._disjunction())
        except LimitError as error:
            raise LimitError(
                error.cause, error.location or self._tokens.text.locate(start)
            ) from None

    def _disjunction(self) -> _Value:
        start, value = self._tokens.next.start, self._conjunction()
        while self._tokens.next.text in ("or", "||"):
            value = self._as_domain(start, value) | self._operand(self._conjunction)
        return value

    def _conjunction(self) -> _Value:
        start, value = self._tokens.next.start, self._negation()
        while self._tokens.next.text in ("and", "&&"):
            value = self._as_domain(start, value) & self._operand(self._negation)
        return value

    def _negation(self) -> _Value:
        if self._tokens.next.text not in ("not", "!"):
            return self._comparison()
        with self._tokens.nested():
            return ~self._operand(self._negation)

    def _operand(self, parse: Callable[[], _Value]) -> Domain:
        """The condition after the operator at the cursor."""
        self._tokens.take()
        return self._as_domain(self._tokens.next.start, parse())

    def _comparison(self) -> _Value:
        tokens = self._tokens
        start, left = tokens.next.start, self._list()
        if tokens.next.text not in _RELATIONS:
            if len(left) > 1:
                raise tokens.unexpected("a comparison")
            return left[0]
        domain = EVERYWHERE
        while tokens.next.text in _RELATIONS:
            relation, right = tokens.take().text, self._list()
            for a, b in product(left, right):
                domain &= self._compare(start, a, relation, b)
            left = right
        return domain

    def _list(self) -> list[_Value]:
        values = [self._sum()]
        while self._tokens.accept(","):
            values.append(self._sum())
        return values

    def _compare(self, start: int, a: _Value, relation: str, b: _Value) -> Domain:
        if relation in ("=", "==", "!="):
            if isinstance(a, _Quotient) and isinstance(b, _Quotient):
                equal = Domain.of(Constraint(a.top - b.top, is_equality=True))
            else:
                equal = self._compare(start, a, "<=", b) & self._compare(start, b, "<=", a)
            return ~equal if relation == "!=" else equal
        if relation.startswith(">"):
            return self._compare(start, b, relation.replace(">", "<"), a)
        if isinstance(a, _Extremum):
            cases = [self._compare(start, _Quotient(row), relation, b) for row in a.rows]
            return _all(cases) if a.function == "max" else _any(cases)
        if isinstance(b, _Extremum):
            cases = [self._compare(start, a, relation, _Quotient(row)) for row in b.rows]
            return _all(cases) if b.function == "min" else _any(cases)
        gap = self._as_row(start, b) - self._as_row(start, a)
        return Domain.of(Constraint(gap - (relation == "<")))

    def _sum(self) -> _Value:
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

    def _product(self) -> _Value:
        tokens = self._tokens
        start, value = tokens.next.start, self._factor()
        while True:
            if tokens.accept("/", "%", "mod"):
                value = self._divide(start, value, tokens.last.text)
            elif tokens.accept("*") or self._implies_product():
                a, b = self._as_quotient(start, value), self._as_quotient(start, self._factor())
                if not (a.top.is_number or b.top.is_number):
                    raise tokens.error("not affine: a product needs a number on one side", start)
                top = a.top * b.top.constant if b.top.is_number else b.top * a.top.constant
                value = self._bounded(start, top, a.bottom * b.bottom)
            else:
                return value

    def _implies_product(self) -> bool:
        last, following = self._tokens.last, self._tokens.next
        if last.kind != "number" or following.spaced or following.text in _KEYWORDS:
            return False
        return following.kind == "name" or following.text == "("

    def _divide(self, start: int, value: _Value, operator: str) -> _Quotient:
        divisor = self._as_divisor(start, self._factor())
        if operator != "/":
            return _Quotient(self._as_row(start, value) % divisor)
        quotient = self._as_quotient(start, value)
        if self._exact:
            return self._bounded(start, quotient.top, quotient.bottom * divisor)
        return self._rounded(start, quotient.top, divisor)

    def _factor(self) -> _Value:
        tokens = self._tokens
        token = tokens.next
        if token.kind == "number":
            return _Quotient(Row.number(tokens.integer()))
        if tokens.accept("-", "+"):
            with tokens.nested():
                value = self._as_quotient(token.start, self._factor())
            return _Quotient(-value.top, value.bottom) if token.text == "-" else value
        if token.text == "(":
            return self._bracketed(self._disjunction if self._in_condition else self._sum)
        if self._in_condition and tokens.accept("true", "false"):
            return EVERYWHERE if token.text == "true" else NOWHERE
        if token.kind != "name" or token.text in _KEYWORDS or "." in token.text:
            raise tokens.unexpected("a number, a name or '('")
        tokens.take()
        known = token.text in (*_ROUNDINGS, "min", "max", "exists")
        if tokens.next.text == "(" and (known or not tokens.next.spaced):
            return self._call(token)
        return _Quotient(self._resolve(token))

    def _call(self, name: Token) -> _Value:
        tokens, start = self._tokens, name.start
        if name.text in _ROUNDINGS:
            return self._bracketed(lambda: self._rounding(name), exact=True)
        if name.text in ("min", "max") and self._in_condition:
            return self._bracketed(
                lambda: _Extremum(name.text, [self._as_row(start, v) for v in self._list()])
            )
        if name.text == "exists":
            raise tokens.error("write strides with 'mod' or 'floor', not with 'exists'", start)
        raise tokens.error(f"not affine: {name.text}(…) cannot be part of a row", start)

    def _rounding(self, name: Token) -> _Quotient:
        value = self._as_quotient(name.start, self._sum())
        top, bottom = value.top, value.bottom
        if name.text.endswith("d"):
            self._tokens.expect(",")
            bottom *= self._as_divisor(name.start, self._sum())
        return self._rounded(name.start, top + (bottom - 1) * ("ceil" in name.text), bottom)

    def _bracketed(self, parse: Callable[[], _Value], exact: bool = False) -> _Value:
        outside = self._exact, self._spaces_separate
        self._exact, self._spaces_separate = exact or self._exact, False
        with self._tokens.nested():
            self._tokens.expect("(")
            value = parse()
            self._tokens.expect(")")
        self._exact, self._spaces_separate = outside
        return value

    def _rounded(self, start: int, top: Row, bottom: int) -> _Quotient:
        row = top.floor(bottom)
        for floor in row.floors():
            self._tokens.bounded(floor.divisor, start)
        return _Quotient(row)

    def _bounded(self, start: int, top: Row, bottom: int) -> _Quotient:
        largest = max(bottom, abs(top.constant), *(abs(weight) for _, weight in top.terms))
        self._tokens.bounded(largest, start)
        return _Quotient(top, bottom)

    def _as_divisor(self, start: int, value: _Value) -> int:
        row = self._as_row(start, value)
        if not row.is_number or row.constant < 1:
            raise self._tokens.error("not affine: a divisor must be a positive number", start)
        return row.constant

    def _as_quotient(self, start: int, value: _Value) -> _Quotient:
        if isinstance(value, _Extremum):
            raise self._tokens.error("min and max must be a whole side of a comparison", start)
        if isinstance(value, Domain):
            raise self._tokens.error("expected a value, found a condition", start)
        return value

    def _as_row(self, start: int, value: _Value) -> Row:
        quotient = self._as_quotient(start, value)
        if quotient.bottom != 1:
            raise self._tokens.error("a fraction here needs a floor(…) of its own", start)
        return quotient.top

    def _as_domain(self, start: int, value: _Value) -> Domain:
        if not isinstance(value, Domain):
            raise self._tokens.error("expected a condition, such as 'i < N'", start)
        return value


def _all(cases: list[Domain]) -> Domain:
    domain = EVERYWHERE
    for case in cases:
        domain &= case
    return domain


def _any(cases: list[Domain]) -> Domain:
    domain = NOWHERE
    for case in cases:
        domain |= case
    return domain


def parse_condition(text: Text, resolve: Resolver) -> Domain:
    """A whole text as one condition."""
    tokens = Tokens(text)
    domain = ExpressionParser(tokens, resolve).condition()
    if tokens.next.kind != "end":
        raise tokens.unexpected("'and', 'or' or the end of the condition")
    return domain
