"""What the user's own text says of a region: its statements, and what replacing it must mind."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import dropwhile, pairwise, takewhile

from pycparser import c_ast

from recover.frontends.c.nest import Placed
from recover.frontends.c.preprocessor import Macro, Unit, reached_names, whole_line
from recover.frontends.c.regions import Region
from recover.frontends.c.scope import Scope
from recover.frontends.c.syntax import Syntax
from recover.frontends.c.tokens import names_in, one_line, scan, with_names_for
from recover.frontends.c.trees import Node, Renamed, binary, descendants, spelled
from recover.poly.scop.assumptions import Doubt
from recover.poly.scop.kernel import Reference

_OF_THE_PLACE = {"__LINE__", "__COUNTER__"}
_OF_OTHER_STATEMENTS = (*";:{}", "for", "if", "else", "while", "do")
_INTEGER_WORD = re.compile(r"(?:0[xX][0-9a-fA-F]+|[0-9]+)[uUlL]*|[-+*/%()]|<<|>>")
_LOOP_PRAGMA = re.compile(
    r"#\s*pragma\s+(?:(?:omp|acc)\b.*\b(?:for|simd|loop|taskloop)|GCC\s+(?:ivdep|unroll))\b"
)


def span_of(unit: Unit, region: Region) -> tuple[int, int] | None:
    """The region in the user's text; None if a macro starts or ends it."""
    tokens = unit.tokens
    start = tokens[region.tokens.start - 1].offset
    end = tokens[region.tokens.stop - (not region.is_marked)].offset
    return None if start is None or end is None else (start, end)


def statement_text(syntax: Syntax, placed: Placed, macros: Mapping[str, Macro]) -> str:
    """The statement with its macros, unless these could mean something else in other loops."""
    written = placed.written and _as_written(syntax, placed.written)
    reached = reached_names(written or "", macros)
    used = reached | names_in(written or "")
    pastes = any("#" in macros[name].body for name in used & macros.keys())
    values = {name: _operand(value) for name, value in placed.replaced.items()}
    for node in descendants(placed.written) if placed.written else ():
        if isinstance(node, Renamed):
            values[node.written] = values.get(node.name) or node.name
    is_hidden = any(name in values or _may_move(name, placed.scope) for name in reached)
    if any("{" in macros[name].body for name in used & macros.keys()):  # It may declare names.
        is_hidden |= not reached.isdisjoint(names_in(" ".join(values.values())))
    if written is None or pastes or is_hidden or used & _OF_THE_PLACE:
        text = spelled(placed.node) + ";" * (not isinstance(placed.node, c_ast.If))
    else:
        text = one_line(written, values)
    tests = [guard.test for guard in placed.guards]
    both = tests and reduce(lambda left, right: binary(left, "&&", right), tests)
    if both and isinstance(placed.node, c_ast.If):
        text = f"{{ {text} }}"
    return f"if ({spelled(both)}) {text}" if both else text


def replaceable(
    references: Sequence[Reference],
    text: str,
    roots: Mapping[str, str],
    macros: Mapping[str, Macro],
) -> tuple[Reference, ...]:
    """The references, marked as `is_replaceable` unless a macro hides a use of their array."""
    elements = [reference for reference in references if reference.subscripts]
    rest = with_names_for(text, {reference.text: "0" for reference in elements})
    hidden = names_in(rest) | reached_names(text, macros)
    lost = {r.array for r in elements if with_names_for(text, {r.text: "0"}) == text}
    takes_address = "&" in (token[0] for token in scan(text))
    return tuple(
        r._replace(
            is_replaceable=not (roots[r.array] in hidden or r.array in lost or takes_address)
        )
        for r in references
    )


def _operand(value: Node) -> str:
    """`one_line` takes a value for a sum."""
    is_sum = not isinstance(value, c_ast.TernaryOp) and getattr(value, "op", "+") in "+-*/%"
    return spelled(value) if is_sum else f"({spelled(value)})"


def _may_move(name: str, scope: Scope) -> bool:
    """Whether new loops may put something in the name's place: it is a counter or a temporary."""
    variable = scope.variable(name)
    is_buffer = variable and variable.extents and variable.is_automatic and not variable.is_pointer
    return name in scope.names.assigned or bool(is_buffer)


def _as_written(syntax: Syntax, node: Node) -> str | None:
    """None if a macro holds its start or its end, or if it has variables of its own."""
    tokens = syntax.unit.tokens
    before = (position := syntax.position(node)) - isinstance(node, c_ast.If)
    while tokens[before].offset is None:
        before -= 1
    first = {token.text for token in tokens[before + 1 : position]}
    start, end = tokens[before].offset, tokens[syntax.statement_end(before + 1) - 1].offset
    is_own = not first if isinstance(node, c_ast.If) else first.isdisjoint(_OF_OTHER_STATEMENTS)
    if start is None or end is None or not is_own:
        return None
    content = syntax.unit.text.content
    words = list(dropwhile(lambda word: word[0].startswith("#"), scan(content, start, end)))
    declares = ("(", "{") in pairwise(word[0] for word in words)
    if not words or declares or any(word[0].startswith("#") for word in words):
        return None
    return content[words[0].start() : end]


def obstacle(unit: Unit, region: Region) -> Doubt | None:
    """Why other loops cannot take the region's place without changing the code around it."""
    span = span_of(unit, region)
    if span is None:
        cause = "a macro holds the start or the end of this region"
        return Doubt(cause, unit.locate(region.tokens.start))
    for token in scan(unit.text.content, *span):
        if re.match(r"#\s*+(?!pragma\b)", token[0]):
            cause = "this directive would be lost; move it out"
            return Doubt(cause, unit.text.locate(token.start()))
    cause = "this would apply to another loop; move it into the region"
    before = reversed([*scan(unit.text.content, 0, span[0])])
    for token in takewhile(lambda token: token[0].startswith("#"), before):
        if _LOOP_PRAGMA.match(token[0]):
            return Doubt(cause, unit.text.locate(token.start()))
    opening = region.tokens.start - 1
    lines = range(unit.tokens[max(opening - 1, 0)].line, unit.tokens[opening].line)
    above = [pragma for at, pragma in unit.pragmas if at == opening]
    for pragma in (*above, *(p for p in unit.hidden_pragmas if p.line in lines)):
        if region.is_marked and _LOOP_PRAGMA.match(f"#pragma {pragma.text}"):  # From a macro.
            return Doubt(cause, whole_line(unit.text, pragma.line))
    return None


def formula_macros(text: str, macros: Mapping[str, Macro]) -> Iterator[tuple[str, str]]:
    """Macros such as `(2 * 8)` or `8u` in bounds, tests and subscripts: their names are lost."""

    def is_formula(name: str) -> bool:
        words = [token[0] for token in scan(macros[name].body)]
        is_known = all(word in macros or _INTEGER_WORD.fullmatch(word) for word in words)
        return macros[name].arguments is None and bool(words) and is_known

    depth, previous, words = 0, "", []
    for word in (token[0] for token in scan(text)):
        is_head = word == "(" and (
            depth > 0 or previous in ("for", "if", "while") or previous in macros
        )
        depth += (is_head or word == "[") - (depth > 0 and word in ")]")
        words += [word] * (depth > 0 or (word in macros and macros[word].arguments is not None))
        previous = word
    for name in sorted(({*words} | reached_names(" ".join(words), macros)) & macros.keys()):
        parts = {name, *reached_names(name, macros)}
        if macros[name].number is None and parts <= macros.keys() and all(map(is_formula, parts)):
            yield name, macros[name].body
