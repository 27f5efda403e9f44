"""The syntax of formulas, which is what C and Python share."""

from recover.support import limits
from recover.support.errors import LimitError
from recover.transform.formula import (
    CONNECTIVES,
    LEVEL_OF,
    RELATIONS,
    Compound,
    Formula,
    is_condition,
    is_name,
    spell,
)
from recover.transform.syntax.tokens import Tokens

_ALIASES = {"&&": "and", "||": "or", "!": "not", "=": "=="}


def read_condition(tokens: Tokens) -> Formula:
    """A condition, in which `2 <= t <= 8` is a conjunction."""
    start = tokens.next.start
    parser = _Parser(tokens)
    return parser.checked(parser.expression(), start, condition=True)


class _Parser:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._operators = 0

    def expression(self, loosest: int = 0) -> Formula:
        start, left = self._tokens.next.start, self._operand()
        compared: Formula | None = None
        while (sign := self._sign()) != "not" and LEVEL_OF.get(sign, -1) >= loosest:
            self._tokens.take()
            right = self.expression(LEVEL_OF[sign] + 1)
            if sign in RELATIONS and compared is not None:
                left = self._join(start, "and", left, self._join(start, sign, compared, right))
            else:
                left = self._join(start, sign, left, right)
            compared = right if sign in RELATIONS else None
        return left

    def checked(self, formula: Formula, start: int, condition: bool) -> Formula:
        if condition and not is_condition(formula):
            raise self._tokens.error(f"expected a condition, found {spell(formula)}", start)
        if is_condition(formula) and not condition:
            raise self._tokens.error(f"expected a value, found {spell(formula)}", start)
        return formula

    def _sign(self) -> str:
        return _ALIASES.get(self._tokens.next.text, self._tokens.next.text)

    def _operand(self) -> Formula:
        tokens, start = self._tokens, self._tokens.next.start
        if tokens.next.kind == "number":
            return tokens.integer()
        if is_name(tokens.next.text):
            name = tokens.name()
            if tokens.next.text == "(":
                raise tokens.error("a constraint cannot call a function", start)
            return name
        with tokens.nested():
            if tokens.accept("not", "!"):
                return self._join(start, "not", self.expression(LEVEL_OF["not"]))
            if tokens.accept("-"):
                value = self._operand()
                return -value if isinstance(value, int) else self._join(start, "-", 0, value)
            if not tokens.accept("("):
                raise tokens.unexpected("a number, a name or '('")
            inner = self.expression()
            tokens.expect(")")
        return inner

    def _join(self, start: int, sign: str, *operands: Formula) -> Formula:
        self._operators += 1
        if self._operators > limits.CONSTRAINT_OPERATORS:
            cause = f"a constraint has more operators than the limit, {limits.CONSTRAINT_OPERATORS}"
            raise LimitError(cause, self._tokens.text.locate(start, self._tokens.last.end))
        for operand in operands:
            self.checked(operand, start, condition=sign in CONNECTIVES)
        return Compound(sign, operands)
