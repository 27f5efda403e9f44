"""The attributes by which a sequence finds a kernel's loops and statements.

Older PyDSL writes them as strings, `"@tag('x')"`, and as `lambda op: int_attr(op, 'set', 1)`.
"""

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from recover.frontends.pydsl.library import TRANSFORM
from recover.frontends.pydsl.namespace import Namespace
from recover.frontends.pydsl.syntax import arguments_of, spelled
from recover.support.errors import InputError, Span

Tags = Mapping[str, bool | int | str]
_TAGGABLE = (ast.For, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.If)


@dataclass(eq=False)
class Op:
    """A statement of a kernel as a sequence sees it. `sources` computed the names that it reads."""

    span: Span
    tags: Tags
    sources: list["Op"] = field(default_factory=list)
    name: str = ""


class TaggedStatement(NamedTuple):
    """`own` tags are for the statement alone, `deep` ones for all within it too."""

    node: ast.stmt
    own: Tags
    deep: Tags


def tagged(body: Sequence[ast.stmt], names: Namespace) -> Iterator[TaggedStatement]:
    """The statements of a block, without the directives that stand before them."""
    statements = iter(body)
    for statement in statements:
        with names.source.at(statement):
            if (found := _directive(statement, names)) is None:
                node, found = statement, ({}, {})
            # PyDSL would compile the statement once for each directive before it.
            elif not isinstance(node := next(statements, statement), _TAGGABLE):
                raise InputError(
                    "a loop or an assignment must follow this; put all its tags in one"
                    " decorate_next(…)"
                )
        yield TaggedStatement(node, *found)


def _directive(statement: ast.stmt, names: Namespace) -> tuple[Tags, Tags] | None:
    match statement:
        case ast.Expr(ast.Call(function, setters, [])):
            if names.origin(function) == f"{TRANSFORM}decorate_next":
                return {k: v for each in setters for k, v in tags_of(each, names).items()}, {}
        case ast.Expr(ast.Constant(str(words)) as string) if words.startswith("@"):
            call = _call_in(words[1:], string)
            deep = recursive_tags(call, names)
            return (tags_of(call, names), {}) if deep is None else ({}, deep)
    return None


def _call_in(words: str, string: ast.expr) -> ast.expr:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        call = ast.parse(words, mode="eval").body
        for node in ast.walk(call):
            ast.copy_location(node, string)
        return call
    raise InputError('a string that starts with @ is a directive, such as @tag("name")')


def recursive_tags(node: ast.expr, names: Namespace) -> Tags | None:
    """Those of `recursively(…)`; None for anything else."""
    if not isinstance(node, ast.Call) or names.origin(node.func) != f"{TRANSFORM}recursively":
        return None
    match setter := arguments_of(node, ["func"])["func"]:
        case ast.Lambda(ast.arguments([], [op]), ast.Call(_, [ast.Name(name), *rest]) as call):
            if name == op.arg:
                setter = ast.copy_location(ast.Call(call.func, rest, call.keywords), call)
    return tags_of(setter, names)


def tags_of(setter: ast.expr, names: Namespace) -> Tags:
    origin = names.origin(setter.func) if isinstance(setter, ast.Call) else ""
    if not isinstance(setter, ast.Call) or origin not in (
        f"{TRANSFORM}tag",
        f"{TRANSFORM}int_attr",
    ):
        raise InputError(f"{spelled(setter)} is not read here; use tag(…) or int_attr(…)")
    if origin.endswith("int_attr"):
        given = arguments_of(setter, ("attr_name", "value"))
    else:
        given = arguments_of(setter, ["attr_name"], ["attr_value"])
    values = {key: names.value(node) for key, node in given.items()}
    match values.pop("attr_name"), *values.values():
        case [str(name)] | [str(name), None] if "value" not in values:
            return {name: True}
        case [str(name), int(number)]:
            return {name: int(number)}
        case [str(name), str(attribute)]:
            is_number = attribute.isascii() and attribute.isdigit() and len(attribute) < 20
            return {name: int(attribute) if is_number else attribute}
    raise InputError("a tag is a name in quotes, and may have a constant as its value")
