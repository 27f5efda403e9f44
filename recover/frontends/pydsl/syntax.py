"""A Python file as a tree, and the place of each node in it."""

import ast
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import accumulate

from recover.poly.scop.reading import blame
from recover.support import limits
from recover.support.cleaning import LINE_END, cleaned, retyped, untitled_code
from recover.support.errors import InputError, LimitError, Location, Span, Text
from recover.support.phrases import listing

_TOO_DEEP = f"it nests deeper than the limit, {limits.TREE_DEPTH}"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Source:
    def __init__(self, given: Text) -> None:
        if len(given.content) > limits.PYTHON_CHARACTERS:
            cause = f"it is longer than the limit for Python, {limits.PYTHON_CHARACTERS} characters"
            raise LimitError(f"{cause}; move the kernel to a file of its own", Location(given.name))
        self.text, self.tree = _parsed(given)
        self._lines = self.text.content.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self._lines)]
        if deep := _too_deep(self.tree):
            raise LimitError(_TOO_DEEP, self.span(deep).locate())

    def span(self, node: ast.stmt | ast.expr | ast.arg) -> Span:
        end = self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
        return Span(self.text, self._offset(node.lineno, node.col_offset), end)

    def at(self, node: ast.stmt | ast.expr | ast.arg) -> AbstractContextManager[None]:
        return blame(self.span(node))

    def error(self, cause: str, node: ast.stmt | ast.expr | ast.arg) -> InputError:
        return InputError(cause, self.span(node).locate())

    def _offset(self, line: int, column: int) -> int:
        """`ast` counts columns in bytes."""
        if not (own := self._lines[line - 1]).isascii():
            column = len(own.encode()[:column].decode(errors="ignore"))
        return self._starts[line - 1] + column


def _parsed(given: Text) -> tuple[Text, ast.Module]:
    """Tidying a paste can break a string, so it is only for what Python does not take as it is."""
    saved = Text(given.name, LINE_END.sub("\n", given.content).removeprefix("\ufeff"))
    failures = []
    for text in dict.fromkeys((saved, retyped(untitled_code(cleaned(saved))))):
        try:
            with warnings.catch_warnings(action="ignore"):
                return text, ast.parse(text.content)
        except SyntaxError as error:
            line = (error.text or "").partition("\n")[0]
            place = Location(text.name, error.lineno or 0, max(error.offset or 1, 1), 1, line)
            failures.append((place, error.msg))
        except ValueError as error:
            failures.append((Location(text.name), str(error)))
        except (RecursionError, MemoryError):
            raise LimitError(_TOO_DEEP, Location(text.name)) from None
    place, cause = max(failures, key=lambda failure: failure[0].line)
    python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
    raise InputError(f"{python} cannot parse this: {cause}", place)


def _too_deep(tree: ast.AST) -> ast.stmt | ast.expr | None:
    level = [tree]
    for _ in range(limits.TREE_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    return next((node for node in level if isinstance(node, ast.stmt | ast.expr)), None)


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a module, class or function, but not those of the scopes within it."""
    pending = list(ast.iter_child_nodes(scope))
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _SCOPES + _COMPREHENSIONS):
            pending += ast.iter_child_nodes(node)


def arguments_of(
    call: ast.Call, required: Sequence[str], optional: Sequence[str] = ()
) -> dict[str, ast.expr]:
    """A call's arguments by the names of its parameters."""
    names = (*required, *optional)
    given = dict(zip(names, call.args, strict=False))
    given |= {keyword.arg or "**": keyword.value for keyword in call.keywords}
    is_each_once = len(given) == len(call.args) + len(call.keywords)
    if not is_each_once or not set(required) <= given.keys() <= set(names):
        further = f", and optionally {listing(optional)}" if optional else ""
        raise InputError(f"{spelled(call.func)} takes {listing(required)}{further}")
    return given


def spelled(node: ast.AST) -> str:
    """The start of a construct, for a message."""
    line = ast.unparse(node).partition("\n")[0].removesuffix(":")
    return f"`{line[:40]}{'…' * (len(line) > 40)}`"
