"""The syntax of scripts: calls, and the knobs and constraints that they may use.

knob ti = 32 in [16, 32, 64]
require ti <= N
Tile([0], [ti, 8])
"""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from recover.support import limits
from recover.support.cleaning import after_titles
from recover.support.errors import LimitError, Span, Text
from recover.support.names import NAME
from recover.transform.knobs import Knob, Requirement
from recover.transform.syntax import PARAMETERS_LINE
from recover.transform.syntax.formulas import read_condition
from recover.transform.syntax.tokens import Tokens

_PARAMETERS = re.compile(
    rf"^[ \t]*{PARAMETERS_LINE}[ \t]*({NAME}(?:[ \t]*,[ \t]*{NAME})*)[ \t\r]*$",
    re.MULTILINE,
)


class Name(NamedTuple):
    """That of a statement or of a knob."""

    text: str
    span: Span


class StepCall(NamedTuple):
    """An argument is an integer, a string, a `Name`, or a list of those."""

    name: str
    arguments: list[Any]
    span: Span


def declared_parameters(text: Text) -> tuple[str, ...]:
    declared = _PARAMETERS.search(text.content)
    return tuple(dict.fromkeys(re.findall(NAME, declared[1]))) if declared else ()


def read_entries(text: Text, steps: Collection[str]) -> Iterator[StepCall | Knob | Requirement]:
    """What stands beneath any title in a cleaned text. The `steps` may be named in any case."""
    names = {name.lower(): name for name in steps}
    line = rf"(?i)[\[\]]|^\w+\(|^(?:knob|require)\b|^(?:{'|'.join(names)})\s*+(?![a-z])"
    tokens = Tokens(text, after_titles(text, re.compile(line)))
    while tokens.next.kind != "end":
        if tokens.accept(";", "\n"):
            continue
        if tokens.accept("knob"):
            yield _knob(tokens)
        else:
            yield _requirement(tokens) if tokens.accept("require") else _call(tokens, names)
        if tokens.next.kind != "end" and not tokens.accept(";", "\n"):
            raise tokens.unexpected("';' or a new line after a step")


def read_requirement(text: Text) -> Requirement:
    """A text that holds one constraint and no `require`."""
    tokens = Tokens(text)
    requirement = _requirement(tokens)
    if tokens.next.kind != "end":
        raise tokens.unexpected("an operator")
    return requirement


def read_options(text: Text) -> Sequence[int]:
    """A text that holds the options of a knob: `8, 16, 32` or `8..64 step 8`."""
    tokens = Tokens(text)
    options = _options(tokens)
    if tokens.next.kind != "end":
        raise tokens.unexpected("',' or '..'")
    return options


def _since(tokens: Tokens, start: int) -> Span:
    return Span(tokens.text, start, tokens.last.end)


def _call(tokens: Tokens, names: dict[str, str]) -> StepCall:
    start, name = tokens.next.start, tokens.name("a step, such as Fuse([0])")
    if name.lower() not in names:
        from difflib import get_close_matches

        close = get_close_matches(name.lower(), names, n=1)
        hint = f"; did you mean {names[close[0]]}?" if close else ""
        raise tokens.error(f"there is no step called {name}{hint}", start)
    tokens.expect("(")
    return StepCall(names[name.lower()], _items(tokens, ")"), _since(tokens, start))


def _items(tokens: Tokens, closing: str) -> list[Any]:
    items = []
    while not tokens.accept(closing):
        items.append(_argument(tokens, in_list=closing == "]"))
        if len(items) > limits.STATEMENTS * 2:
            cause = f"a list is longer than the limit, {limits.STATEMENTS * 2}"
            raise LimitError(cause, tokens.text.locate(tokens.last.start))
        # Papers print lists with spaces alone.
        separated = tokens.accept(",") or (closing == "]" and tokens.next.spaced)
        if not separated and tokens.next.text != closing:
            raise tokens.unexpected(f"',' or '{closing}'")
    return items


def _argument(tokens: Tokens, in_list: bool) -> Any:
    if not in_list and tokens.accept("["):
        return _items(tokens, "]")
    if tokens.next.kind == "string":
        return tokens.take().text[1:-1]
    if tokens.next.kind == "name":
        return Name(tokens.take().text, _since(tokens, tokens.last.start))
    if tokens.next.kind != "number" and tokens.next.text not in ("-", "+"):
        raise tokens.unexpected("a name, an integer or ']'" if in_list else "an argument or ')'")
    return tokens.integer()


def _knob(tokens: Tokens) -> Knob:
    start, name = tokens.last.start, tokens.name("the knob's name")
    selected = tokens.integer() if tokens.accept("=") and tokens.next.text != "[" else None
    if tokens.last.text == "=" or not tokens.accept("in"):
        raise tokens.unexpected(f"options, as in 'knob {name} = 32 in [16, 32, 64]'")
    return Knob(name, _options(tokens), selected, _since(tokens, start))


def _options(tokens: Tokens) -> Sequence[int]:
    bracketed = tokens.accept("[")
    listed = [tokens.integer()]
    options: Sequence[int] = listed
    if tokens.accept(".."):
        last = tokens.integer()
        start, stride = tokens.next.start, tokens.integer() if tokens.accept("step") else 1
        if stride < 1:
            raise tokens.error("the step of a range is at least 1", start)
        options = range(listed[0], last + 1, stride)
    else:
        while tokens.accept(","):
            listed.append(tokens.integer())
    if bracketed:
        tokens.expect("]")
    return options


def _requirement(tokens: Tokens) -> Requirement:
    start, formula = tokens.next.start, read_condition(tokens)
    return Requirement(formula, _since(tokens, start))
