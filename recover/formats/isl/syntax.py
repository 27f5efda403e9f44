"""isl's notation for sets and maps, as far as schedules, domains and accesses use it.

isl's own parser would be less code. But its errors have no position, it rewrites rows by the
constraints beside them, and it takes an undeclared name or an `i/32` for what nobody means.
"""

import re
from collections.abc import Callable, Container, Iterator
from typing import NamedTuple

from recover.analysis.relations import without_unknowns
from recover.formats.isl.entries import IslEntry
from recover.poly.domain import EVERYWHERE, Constraint, Domain
from recover.poly.row import Row
from recover.poly.size import TOO_MANY_VARIABLES
from recover.poly.workspace import model_name
from recover.support import limits
from recover.support.errors import LimitError, Span
from recover.support.names import completed, fresh, is_variable
from recover.transform.syntax.expression import (
    KEYWORDS,
    RELATIONS,
    ExpressionParser,
    Parsed,
    Quotient,
    conjunction,
    negation,
)
from recover.transform.syntax.tokens import WORDS, Token, Tokens

_OPERATORS = KEYWORDS | {"exists", "implies", "floor", "ceil", "floord", "ceild", "min", "max"}
_NESTED = "a statement's iterators cannot be a nested tuple, unless an extension node adds it"
_SYNONYMS = {"&": "and", "|": "or", "∃": "exists"}


class IslTokens(Tokens):
    """Line breaks are white space, with any backslash before them. So are the quotes with which AKG
    breaks up long strings."""

    pattern = re.compile(
        r"""(?:[\s"]+|\\\n|\#[^\n]*|/\*(?s:.*?)\*/|(?<!\S)//(?![ \t]*+[0-9])[^\n]*)*+""" + WORDS,
        re.VERBOSE,
    )

    def _scan(self, offset: int) -> Token:
        token = super()._scan(offset)
        word = _SYNONYMS.get(token.text) or token.text.lower()
        return token._replace(text=word) if word in _OPERATORS else token


class Parameters(NamedTuple):
    """A list such as `[N, M = 1:9] ->`, and what it says of their values."""

    names: tuple[str, ...] = ()
    condition: Domain = EVERYWHERE


def parameters(tokens: Tokens) -> Parameters:
    """The list at the cursor, if there is one."""
    if tokens.next.text != "[" or not _is_parameter_list(tokens):
        return Parameters()
    return _EntryParser(tokens, Parameters()).parameters()


def _is_parameter_list(tokens: Tokens) -> bool:
    after = tokens.peek()
    return after.kind == "name" or (after.text == "]" and tokens.peek(after).text == "->")


def entries(
    tokens: Tokens, declared: Parameters, skipped: Container[str] = ()
) -> Iterator[IslEntry]:
    """The entries of the `{ …; … }` at the cursor, less those with a `skipped` name."""
    tokens.expect("{")
    while not tokens.accept("}"):
        if tokens.accept(";"):
            continue
        if tokens.next.text in skipped:
            pass_over(tokens, ";", "}")
        else:
            yield _EntryParser(tokens, declared).entry()
        if tokens.next.text not in (";", "}"):
            raise tokens.unexpected("';' or '}'")


def pass_over(tokens: Tokens, *stops: str) -> None:
    while tokens.next.text not in stops and tokens.next.kind != "end":
        tokens.take()


def whole(span: Span, skipped: Container[str] = ()) -> tuple[tuple[str, ...], list[IslEntry]]:
    """The parameters and entries of a span that holds one set or map and nothing else."""
    tokens = IslTokens(span.text, span.start, span.end)
    declared = parameters(tokens)
    found = list(entries(tokens, declared, skipped))
    if tokens.next.kind != "end":
        raise tokens.unexpected("nothing after the closing brace")
    return declared.names, found


def range_names(span: Span) -> list[str]:
    """The names that the entries of a map lead to, however their tuples nest."""
    tokens = IslTokens(span.text, span.start, span.end)
    names, depth = [], 0
    while tokens.next.kind != "end":
        word = tokens.take().text
        depth += (word == "[") - (word == "]")
        if word == "->" and not depth and tokens.next.kind == "name":
            names.append(tokens.next.text)
    return names


def _check_variable_count(tokens: Tokens, count: int) -> None:
    if count > limits.VARIABLES:
        raise LimitError(TOO_MANY_VARIABLES, tokens.text.locate(tokens.last.start))


class _EntryParser(ExpressionParser):
    """Where isl's expressions differ from the plain notation's, this follows isl."""

    def __init__(self, tokens: Tokens, declared: Parameters) -> None:
        super().__init__(tokens, self._lookup)
        self._declared = declared.names
        self._scope = {name: Row.atom(name) for name in declared.names}
        self._variables = 0
        self._conditions = [] if declared.condition == EVERYWHERE else [declared.condition]
        self._divisions: list[tuple[Constraint, Span]] = []
        self._exact = self._in_condition = True

    def parameters(self) -> Parameters:
        tokens = self._tokens
        tokens.take()
        with self._located():
            while not tokens.accept("]"):
                name = model_name(tokens.identifier("a parameter"))
                if name in self._scope:
                    raise tokens.error(f"{name} is declared twice", tokens.last.start)
                self._scope[name] = Row.atom(name)
                _check_variable_count(tokens, len(self._scope))
                if tokens.accept("="):
                    self._fix(self._scope[name])
                tokens.accept(",")
            tokens.expect("->")
            return Parameters(tuple(self._scope), conjunction(self._conditions))

    def entry(self) -> IslEntry:
        tokens, start = self._tokens, self._tokens.next.start
        name = target = ""
        names: list[str | None] = []
        outputs = None
        with self._located():
            if tokens.next.text != ":":
                name = self._tuple_name()
                names = [self._iterator() for _ in self._elements()]
                if tokens.accept("->"):
                    target, outputs = self._tuple_name(), tuple(self._outputs())
            if tokens.accept(":") and tokens.next.text not in (";", "}"):
                self._conditions.append(self.condition())
            condition = conjunction(self._conditions)
        iterators = completed(names, self._declared, "i")
        span = Span(tokens.text, start, tokens.last.end)
        return IslEntry(name, iterators, target, outputs, condition, tuple(self._divisions), span)

    def _tuple_name(self) -> str:
        named = self._tokens.next.kind == "name"
        return model_name(self._tokens.identifier()) if named else ""

    def _elements(self) -> Iterator[None]:
        """Stops at each element of the `[…]` at the cursor."""
        tokens = self._tokens
        tokens.expect("[")
        while not tokens.accept("]"):
            yield
            if not tokens.accept(",") and tokens.next.text != "]":
                raise tokens.unexpected("',' or ']'")

    def _is_declaration(self) -> bool:
        token = self._tokens.next
        is_new = token.kind == "name" and model_name(token.text) not in self._scope
        return is_new and self._tokens.peek().text in (",", "]", "=")

    def _variable(self, name: str | None = None) -> Row:
        row = Row.atom(self._variables)
        self._variables += 1
        _check_variable_count(self._tokens, self._variables)
        if name:
            self._scope[name] = row
        return row

    def _iterator(self) -> str | None:
        tokens = self._tokens
        if self._is_nested():
            raise tokens.text.error(_NESTED, tokens.next.start)
        if not self._is_declaration():
            self._fix(self._variable())
            return None
        name = model_name(tokens.take().text)
        spelled = name if is_variable(name) else fresh(re.sub(r"\W", "_", name), self._scope)
        self._scope[spelled] = variable = self._variable(name)
        if tokens.accept("="):
            self._fix(variable)
        return spelled

    def _fix(self, variable: Row) -> None:
        """Tie a variable to the value at the cursor, or to the range `0:N`."""
        start, own, low = self._tokens.next.start, Quotient(variable), self._sum()
        if self._tokens.accept(":"):
            self._conditions.append(self._compare(start, low, "<=", own))
            self._conditions.append(self._compare(start, own, "<=", self._sum()))
        else:
            self._conditions.append(self._compare(start, own, "=", low))

    def _outputs(self) -> list[Row]:
        """A range's entries. A nested one, `[[a, b] -> [c]]`, orders as its entries in a row do."""
        tokens, rows = self._tokens, []
        for _ in self._elements():
            if self._is_nested():
                with tokens.nested():
                    self._tuple_name()
                    rows += self._outputs()
                    tokens.expect("->")
                    self._tuple_name()
                    rows += self._outputs()
            else:
                rows.append(self._output())
            tokens.check_width(len(rows))
        return rows

    def _is_nested(self) -> bool:
        tokens = self._tokens
        if tokens.next.text != "[":
            return tokens.next.kind == "name" and tokens.peek().text == "["
        token, depth = tokens.next, 1
        while depth and token.kind != "end":
            token = tokens.peek(token)
            depth += (token.text == "[") - (token.text == "]")
        return tokens.peek(token).text == "->"

    def _output(self) -> Row:
        tokens, name = self._tokens, None
        if self._is_declaration():
            name = model_name(tokens.take().text)
            if not tokens.accept("="):
                return self._variable(name)
        start, value = tokens.next.start, self._value_or_test()
        if not isinstance(value, Quotient):
            row = self._variable()
            self._conditions.append(self._cases(start, row, value))
        else:
            row = self._as_row(start, self._rounded(start, value.top, value.bottom))
            if remainder := value.top % value.bottom:
                span = Span(tokens.text, start, tokens.last.end)
                self._divisions.append((Constraint(remainder, is_equality=True), span))
        if name:
            self._scope[name] = row
        return row

    def _value_or_test(self) -> Parsed:
        """An output, or the test of a `test ? this : that`."""
        tokens, first = self._tokens, self._tokens.next
        if first.text not in ("not", "!", "exists"):
            value = self._sum()
            if not isinstance(value, Domain) and tokens.next.text not in RELATIONS:
                return value
            tokens.back_to(first)
        return self._closed(self._disjunction)

    def _cases(self, start: int, output: Row, value: Parsed) -> Domain:
        """What ties an output to a value, or to the choices that follow a test."""
        if isinstance(value, Quotient):
            value = Quotient(self._as_row(start, value))
        if not isinstance(value, Domain):
            return self._compare(start, Quotient(output), "=", value)
        tokens, cases = self._tokens, []
        with tokens.nested():
            for sign, test in (("?", value), (":", negation(value))):
                tokens.expect(sign)
                choice = self._cases(tokens.next.start, output, self._value_or_test())
                cases.append(conjunction([test, choice]))
        return cases[0] | cases[1]

    def _lookup(self, token: Token) -> Row:
        if (row := self._scope.get(model_name(token.text))) is None:
            cause = (
                f"{token.text} is not declared; a parameter goes first: [{token.text}] -> {{ … }}"
            )
            raise self._tokens.error(cause, token.start)
        return row

    def _compare(self, start: int, a: Parsed, relation: str, b: Parsed) -> Domain:
        """To isl, `a > b` is `a >= b + 1`, for fractions too."""
        has_fraction = any(isinstance(side, Quotient) and side.bottom > 1 for side in (a, b))
        if not has_fraction or relation not in ("<", ">", "!="):
            return super()._compare(start, a, relation, b)
        if relation == "!=":
            return self._compare(start, a, "<", b) | self._compare(start, a, ">", b)
        low, high = (a, b) if relation == "<" else (b, a)
        if isinstance(low, Quotient):
            low = low._replace(top=low.top + low.bottom)
        else:
            top, bottom = self._as_quotient(start, high)
            high = Quotient(top - bottom, bottom)
        return super()._compare(start, low, "<=", high)

    def _disjunction(self) -> Parsed:
        start, before = self._tokens.next.start, self._variables
        value = super()._disjunction()
        if self._tokens.next.text != "implies":
            return value
        premise = self._projected(before, self._as_domain(start, value))
        with self._tokens.nested():
            return negation(premise) | self._operand(self._disjunction)

    def _negation(self) -> Parsed:
        tokens = self._tokens
        if tokens.next.text == "exists":
            return self._exists()
        if not tokens.accept("not", "!"):
            return self._comparison()
        with tokens.nested():
            return negation(self._closed(self._negation))

    def _closed(self, parse: Callable[[], Parsed]) -> Domain:
        """The condition at the cursor, in a form that can be negated."""
        start, before = self._tokens.next.start, self._variables
        return self._projected(before, self._as_domain(start, parse()))

    def _projected(self, known: int, condition: Domain) -> Domain:
        """The condition without the variables of its `exists`, which come after `known` others."""
        return condition if self._variables == known else without_unknowns(known, condition)

    def _exists(self) -> Domain:
        tokens, outside = self._tokens, dict(self._scope)
        with tokens.nested():
            tokens.take()
            bracketed = tokens.accept("(")
            while True:
                name = model_name(tokens.name("a variable"))
                start = tokens.next.start
                is_defined = tokens.accept("=")
                self._scope[name] = (
                    self._as_row(start, self._sum()) if is_defined else self._variable()
                )
                if not tokens.accept(","):
                    break
            tokens.expect(":")
            domain = self._as_domain(tokens.next.start, self._disjunction())
            if bracketed:
                tokens.expect(")")
        self._scope = outside
        return domain

    def _multiplicand(self) -> Parsed:
        """`2i mod 3` is `2*(i mod 3)`."""
        with self._tokens.nested():
            return self._product()

    def _implies_product(self) -> bool:
        following = self._tokens.next
        is_variable = following.kind == "name" and following.text not in _OPERATORS
        return super()._implies_product() or (self._tokens.last.kind == "number" and is_variable)

    def _factor(self) -> Parsed:
        tokens, token = self._tokens, self._tokens.next
        if token.text == "[":
            return self._bracketed(lambda: self._rounding(token._replace(text="floor")))
        if token.text == "-" and tokens.peek().kind != "number":
            tokens.take()  # `-i mod 4` is `-(i mod 4)`.
            return self._multiply(token.start, Quotient(Row.number(-1)), self._multiplicand())
        return super()._factor()
