"""What the rest of a function says about its region: who else sees a variable, and by what name."""

import re
from collections import Counter
from contextlib import suppress
from functools import cached_property
from itertools import pairwise

from pycparser import c_ast

from recover.frontends.c.declarations import Declarations, Variable
from recover.frontends.c.function_flow import FunctionFlow
from recover.frontends.c.regions import Region
from recover.frontends.c.tokens import scan
from recover.frontends.c.trees import Node, descendants, names_used
from recover.support.errors import InputError

_CHANGES = re.compile(r"\+\+|--|\w(?:[-+*/%&|^]|<<|>>)?=$")
_UNSTRUCTURED = frozenset(["goto", "asm", "__asm", "__asm__", "setjmp", "_setjmp", "__sigsetjmp"])


class Outside:
    def __init__(self, declarations: Declarations, region: Region) -> None:
        self._declarations, self._unit = declarations, declarations.syntax.unit
        function, own = region.function, region.tokens
        whole = range(function.head.start, function.body.stop) if function else own
        self._body = function.body if function else own
        self._region, self._visible = own, region.visible
        self._words = declarations.syntax.words(range(whole.start, own.start))
        self._words += declarations.syntax.words(range(own.stop, whole.stop))
        self._mentions = Counter(self._words)
        self._mentions.update(_UNSTRUCTURED & {self._unit.tokens[at].text for at in whole})

    def can_see(self, name: str) -> bool:
        """Whether code outside the region may read the variable, or give it a value."""
        variable = self._declarations.variable(name)
        if variable is None:
            return self._mentions[name] > 0
        is_set = variable.home == "argument" or getattr(variable.declaration, "init", None)
        return not variable.is_automatic or bool(is_set) or self._mentions[name] > 1

    def may_read(self, counter: str, is_declared: bool) -> bool:
        """Whether the value that the region leaves in a variable may be used."""
        variable = self._declarations.variable(counter)
        if variable is None:
            return not is_declared or self._mentions[counter] > 0
        comes_back = not _is_array(variable) and bool({"for", "while", "goto"} & {*self._mentions})
        if not variable.is_automatic or (self._mentions[counter] < 2 and not comes_back):
            return not variable.is_automatic
        is_followed = self._is_own(counter) and not _is_array(variable) and not variable.record
        return not is_followed or not self._flow or self._flow.is_live_after(counter)

    def mentions(self, name: str) -> bool:
        return self._mentions[name] > 0

    def may_copy(self, pointer: str) -> bool:
        """Whether anything but its declaration names the pointer outside the region."""
        variable = self._declarations.variable(pointer)
        return not (variable and variable.is_automatic) or self._mentions[pointer] > 1

    def is_as_passed(self, name: str) -> bool:
        variable = self._declarations.variable(name)
        return bool(variable and variable.home == "argument") and self.is_constant(name)

    def is_exposed(self, name: str, variable: Variable) -> bool:
        """Whether a pointer could lead to the variable."""
        if not variable.is_automatic:
            return True
        if variable.extents:
            return self._mentions[name] > 1
        return self._is_addressed(name)

    def targets(self, pointer: str) -> set[str]:
        """What a pointer is set from, directly or not: variables, and fields such as `m.data`."""
        found, waiting = set[str](), [pointer]
        while waiting:
            new = self._sources.get(waiting.pop(), set()) - found
            found |= new
            waiting += new
        return found - {pointer}

    @cached_property
    def _sources(self) -> dict[str, set[str]]:
        """For each name on the left of an `=`, the addresses on its right.

        Buffers that trade places, as in `t = a; a = b; b = t`, stay apart. So a pointer counts
        only on the right of one that is set once, or whose last value is known.
        """
        words = [*self._words]
        for item in self._visible:
            if item.tokens.start < self._body.start and not item.is_signature:
                own = self._declarations.syntax.words(item.tokens)
                words += own if "=" in own and not _is_enumeration(own) else ()
        sides: list[tuple[str, list[str]]] = []
        for at in (k for k, word in enumerate(words) if word == "="):
            sides.append((_declarator(words, at), _right_side(words, at + 1)))
        counts = Counter(name for name, right in sides if not _is_null(right))
        sources: dict[str, set[str]] = {}
        for name, right in sides:
            for before, source in zip(["", *right], right, strict=False):
                word = re.split(r"[.[]", source)[0]
                variable = self._declarations.variable(word) if word.isidentifier() else None
                is_element = source.endswith("[") and variable and len(variable.extents) == 1
                if variable and (
                    before == "&" or variable.record or (variable.extents and not is_element)
                ):
                    is_steady = counts[name] == 1 and counts[word] <= (variable.home != "argument")
                    if not variable.is_pointer or is_steady or self._is_set_from(name, word):
                        sources.setdefault(name, set()).add(source.replace("[", ""))
        return sources

    def _is_set_from(self, pointer: str, source: str) -> bool:
        value = self.definition(pointer, is_guarded=True)
        return value is not None and source in names_used(value)

    def is_jumped_to(self, label: str) -> bool:
        return self._mentions[label] > 0 and "goto" in self._mentions

    def definition(self, name: str, is_guarded: bool = False) -> Node | None:
        """What a variable holds where the region starts, in terms of others that hold the same.

        A macro's number may be another when the file is compiled, unless that `is_guarded`.
        """
        is_set = (name, "=") in pairwise(self._words)
        if not (
            is_set
            or getattr(
                getattr(self._declarations.variable(name), "declaration", None), "init", None
            )
        ):
            return None
        value: Node = (self._is_own(name) and self._flow and self._flow.definition(name)) or None
        if value and not is_guarded and self._has_macros_number(value):
            return None
        for node in descendants(value) if value else ():
            match node:
                case c_ast.ID():
                    variable = self._declarations.variable(node.name)
                    is_fixed = variable and (variable.value is not None or _is_array(variable))
                    is_plain = bool(is_fixed) or self._is_own(node.name)
                case c_ast.ArrayRef():  # Only as `&a[i]`, which reads nothing.
                    is_plain = getattr(value, "op", "") == "&" and value.expr is node
                    is_plain &= isinstance(node.name, c_ast.ID)
                case c_ast.UnaryOp() | c_ast.StructRef():
                    is_plain = getattr(node, "op", None) in ("-", "+", "!", "~", "&")
                    is_plain |= getattr(node, "type", "") == "."
                case _:
                    is_plain = not isinstance(
                        node, c_ast.FuncCall | c_ast.Compound | c_ast.InitList
                    )
            if not is_plain:
                return None
        return value

    def _has_macros_number(self, value: Node) -> bool:
        syntax = self._declarations.syntax
        numbers = (syntax.position(n) for n in descendants(value) if isinstance(n, c_ast.Constant))
        tokens = (self._unit.tokens[at] for at in numbers)
        return any(t.text not in [w[0] for w in scan(self._unit.line_of(t).text)] for t in tokens)

    def is_constant(self, name: str) -> bool:
        """Whether nothing outside the region changes the variable once it has its first value."""
        variable = self._declarations.variable(name)
        if variable is None or not self._is_own(name):
            return variable is not None and variable.value is not None
        changes = sum(
            name in pair and _CHANGES.search("".join(pair)) is not None
            for pair in pairwise(self._words)
        )
        return changes <= (variable.home == "block")

    def _is_own(self, name: str) -> bool:
        """Whether the variable changes only where the function names it."""
        variable = self._declarations.variable(name)
        return bool(variable and variable.is_automatic and not self._is_addressed(name))

    def _is_addressed(self, name: str) -> bool:
        words = [word for word in self._words if word not in ("(", "")]
        triples = zip(words, words[1:], [*words[2:], ""], strict=False)
        variable = self._declarations.variable(name)
        through = ("[", "->") if variable and variable.is_address else ()
        return any((a, b) == ("&", name) and c not in through for a, b, c in triples)

    @cached_property
    def _flow(self) -> FunctionFlow | None:
        syntax = self._declarations.syntax
        if self._body != self._region and not _UNSTRUCTURED & {*self._mentions}:
            with suppress(InputError):
                return FunctionFlow(syntax, syntax.parse(self._body), self._region)
        return None


def _is_array(variable: Variable) -> bool:
    return bool(variable.extents) and not variable.is_address


def _is_enumeration(words: list[str]) -> bool:
    """Headers are full of these, and to look up their names would be slow."""
    return re.fullmatch(r"[^=]*\benum\b[^=]*\{[^{]*\}[^=]*", " ".join(words)) is not None


def _is_null(right_side: list[str]) -> bool:
    return right_side in (["0"], ["void", "*", "0"])


def _declarator(words: list[str], at: int) -> str:
    """The name that is set at an `=`: `p` in `p =`, `(*p)[n] =` and `p[i] =`."""
    depth = 0
    for word in reversed(words[max(at - 64, 0) : at]):
        depth += (word == "]") - (word == "[")
        if not depth and word.isidentifier():
            return word
    return ""


def _right_side(words: list[str], start: int) -> list[str]:
    """Up to the end of the expression, less arguments. `m->data[i]` is `m.data[`."""
    opened: list[bool] = []
    found: list[str] = []
    for before, word in zip(words[start - 1 :], words[start:], strict=False):
        if word == ";" or (not opened and word in (",", ")", "}")):
            break
        if word in ("(", "{", "["):
            if word == "[" and found and not any(opened):
                found[-1] += word
            opened.append(word == "[" or (word == "(" and before.isidentifier()))
        elif word in (")", "}", "]"):
            del opened[-1:]
        elif not any(opened) and before in (".", "->") and found:
            found[-1] += f".{word}"
        elif not any(opened) and before != "sizeof" and word not in (".", "->"):
            found.append(word)
    return found
