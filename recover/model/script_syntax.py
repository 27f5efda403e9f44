"""Reading the text of a script."""

import re
from dataclasses import MISSING, fields
from typing import Any

from recover.model import limits
from recover.model.cleaning import after_titles, cleaned, retyped
from recover.model.errors import LimitError, Span, StepError, Text
from recover.model.steps import PRIMITIVES, Split, Step
from recover.model.steps.base import need
from recover.model.tokens import Tokens

PARAMETERS_LINE = "# parameters:"
_PARAMETERS = re.compile(
    rf"^[ \t]*{PARAMETERS_LINE}[ \t]*([A-Za-z_]\w*(?:[ \t]*,[ \t]*[A-Za-z_]\w*)*)[ \t\r]*$",
    re.MULTILINE | re.ASCII,
)
_BY_NAME = {primitive.__name__.lower(): primitive for primitive in PRIMITIVES}
_SCRIPT_LINE = re.compile(
    rf"[\[\]]|^\w+\(|^(?:knob|require)\b|^(?:{'|'.join(_BY_NAME)})\s*+(?![a-z])", re.IGNORECASE
)


def parse_script(text: Text) -> tuple[tuple[str, ...], list[Step], tuple[Span, ...]]:
    """The declared parameters, the steps, and where each step stands."""
    text, first = prepared(text)
    tokens = Tokens(text, first)
    steps: list[Step] = []
    spans: list[Span] = []
    while tokens.next.kind != "end":
        if tokens.accept(";", "\n"):
            continue
        start = tokens.next.start
        steps += read_step(tokens)
        spans += [Span(text, start, tokens.last.end)] * (len(steps) - len(spans))
        if len(steps) > limits.SCRIPT_STEPS:
            raise LimitError(
                f"more steps than the limit, {limits.SCRIPT_STEPS}", spans[-1].locate()
            )
        if tokens.next.kind != "end" and not tokens.accept(";", "\n"):
            raise tokens.unexpected("';' or a new line after a step")
    return declared_parameters(text), steps, tuple(spans)


def prepared(text: Text) -> tuple[Text, int]:
    """The text cleaned, and where the script begins beneath any title."""
    text = retyped(cleaned(text))
    return text, after_titles(text, _SCRIPT_LINE)


def declared_parameters(text: Text) -> tuple[str, ...]:
    declared = _PARAMETERS.search(text.content)
    return tuple(dict.fromkeys(re.findall(r"\w+", declared[1]))) if declared else ()


def read_step(tokens: Tokens) -> list[Step]:
    """The call at the cursor, which is one step unless it is `Split(β, level)`."""
    start, name = tokens.next.start, tokens.name("a step, such as Fuse([0])")
    primitive = _BY_NAME.get(name.lower())
    if primitive is None:
        raise tokens.error(_unknown(name), start)
    tokens.expect("(")
    arguments = _items(tokens, ")")
    try:
        if primitive is Split and len(arguments) == 2:
            return _splits_out_to(*arguments)
        names = [field.name for field in fields(primitive)]
        fewest = sum(field.default is MISSING for field in fields(primitive))
        need(
            fewest <= len(arguments) <= len(names),
            f"{primitive.__name__} takes ({', '.join(names)}), not {len(arguments)} arguments",
        )
        return [primitive(*arguments)]
    except StepError as error:
        raise tokens.error(error.cause, start) from None


def _unknown(name: str) -> str:
    from difflib import get_close_matches

    if name in ("knob", "require"):
        return "this script has knobs; read it with TunableScript, or tune it with 'recover tune'"
    close = get_close_matches(name.lower(), _BY_NAME, n=1)
    hint = f"; did you mean {_BY_NAME[close[0]].__name__}?" if close else ""
    return f"there is no step called {name}{hint}"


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
    if in_list and tokens.next.kind == "name":
        return tokens.take().text
    if tokens.next.kind != "number" and tokens.next.text not in ("-", "+"):
        raise tokens.unexpected("a name, an integer or ']'" if in_list else "an argument or ')'")
    return tokens.integer()


def _splits_out_to(beta: Any, level: Any) -> list[Step]:
    """`Split(β, level)` as single steps, from the innermost loop outward."""
    splits = [Split(beta)]
    need(len(beta) <= limits.LOOP_DEPTH + 1, f"loops nest at most {limits.LOOP_DEPTH} deep")
    need(
        isinstance(level, int) and 0 <= level < len(beta) - 1,
        f"the level of this Split is between 0 and {len(beta) - 2}",
    )
    while len(path := splits[-1].beta) > level + 2:
        splits.append(Split((*path[:-2], path[-2] + 1)))
    return [*splits]
