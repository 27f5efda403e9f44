"""What it takes to call a function of a C file. Only its head and its globals are parsed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise

from pycparser import c_ast

from recover.codegen.c.printer import ARITHMETIC
from recover.frontends.c import declarations, math_functions, regions
from recover.frontends.c.literals import literal
from recover.frontends.c.preprocessor import preprocess
from recover.frontends.c.syntax import Syntax
from recover.frontends.c.tokens import KEYWORDS
from recover.frontends.c.trees import Node
from recover.native.files import library
from recover.native.files.c_variables import Scope
from recover.native.files.function import RESULT, Function, Variable, refusal
from recover.poly.scop.reading import ReadOptions
from recover.support.errors import InputError, Text

_GENERATED = ARITHMETIC | {"ceild": "(n, d) ((n) > 0 ? ((n) - 1) / (d) + 1 : (n) / (d))"}
_THREADS = re.compile(r"omp_|omp\s+(?!simd|declare|unroll|tile)")
_SYSTEM_HEADER = re.compile(r"/usr/|.*/lib(?:64)?/(?:gcc|clang)/|.*/sysroot/")


class CFile:
    def __init__(self, text: Text, options: ReadOptions) -> None:
        defines = (*library.predefined_macros(), *options.defines)
        self._unit = unit = preprocess(text, replace(options, defines=defines))
        self._words = [token.text for token in unit.tokens]
        self._outline = regions.outline(unit)
        self._functions = {function.name: function for function in self._outline.functions}
        self.names = [f.name for f in self._functions.values() if unit.is_users(f.body.start - 1)]
        """Those of the functions that the file itself defines."""

    def name_at(self, offset: int) -> str | None:
        """The function that holds this place of the text."""
        ends = ((name, self._unit.tokens[self._functions[name].body.stop]) for name in self.names)
        return next((name for name, brace in ends if (brace.offset or 0) > offset), None)

    def candidates(self) -> list[str]:
        """The functions with a SCoP, or else those that reach a loop and only `main` calls."""
        if marked := [r.function.name for r in self._outline.regions if r.function]:
            return list(dict.fromkeys(marked))
        reached = {name: self._reached(name) for name in self.names if name != "main"}
        called = {inner.name for functions in reached.values() for inner in functions[1:]}
        roots = [name for name in reached if name not in called]
        looping = [
            n for n in roots if any(regions.has_loop(self._unit, f.body) for f in reached[n])
        ]
        return looping or roots or self.names

    def function(self, name: str, shared: Sequence[str] = ()) -> Function:
        """`shared` names globals to take in, though the function may not use them."""
        own, reached = self._functions[name], self._reached(name)
        words = [word for f in reached for word in self._words[f.body.start : f.body.stop]]
        outer = self._declarations(own, self._items)
        inner = self._declarations(own, (*self._items, regions.Item(own.head, is_signature=True)))
        head = inner.syntax.parse(own.head, ";")[0].type
        names = [getattr(node, "name", None) for node in (head.args.params if head.args else ())]
        if any(isinstance(node, c_ast.EllipsisParam) for node in head.args or ()):
            raise self._refusal(own, "it takes any number of arguments")
        refuse = partial(self._refusal, own)
        arrows = {word for word, after in pairwise(words) if after == "->"}
        arguments = [v for n in names if n for v in Scope(inner, refuse).argument(n, n in arrows)]
        body = self._words[own.body.start : own.body.stop]
        used = self._free_names(reached) | set(shared)
        mentioned = sorted(filter(str.isidentifier, used & self._own_names - KEYWORDS - {*names}))
        found = [(n, variable) for n in mentioned if (variable := outer.variable(n))]
        values = [v.value for _, v in found if v.value is not None]
        pragmas = (p.text for at, p in self._unit.pragmas if any(at in f.body for f in reached))
        return Function(
            name,
            self._unit.text,
            "c",
            tuple(arguments),
            self._result(own, inner.typed(head.type), head.type),
            tuple(Scope(outer, refuse).variable(n, v) for n, v in found if _is_mutable(v)),
            (*_constants(words), *values),
            any(map(_THREADS.match, (*pragmas, *words))),
            frozenset(v.name for v in arguments if not _is_mentioned(v, words if v.home else body)),
            tuple(_definitions(body)),
            self._preamble(words),
        )

    def _reached(self, name: str) -> list[regions.Function]:
        """The function, and then those that it calls, directly or not."""
        names = [name]
        for caller in names:
            body = self._functions[caller].body
            called = self._functions.keys() & self._words[body.start : body.stop]
            names += sorted(called.difference(names))
        return [self._functions[name] for name in names]

    @cached_property
    def _items(self) -> tuple[regions.Item, ...]:
        """The declarations of the file and its headers, less those of functions."""
        parts = regions.Walker(self._unit, regions.Outline()).parts(range(len(self._words)))
        return tuple(regions.Item(part) for part, block in parts if block is None)

    @cached_property
    def _own_names(self) -> set[str]:
        """The words of those that are not the system's."""
        tokens = (self._unit.tokens[at] for item in self._items for at in item.tokens)
        return {token.text for token in tokens if not _SYSTEM_HEADER.match(token.file)}

    def _free_names(self, functions: list[regions.Function]) -> set[str]:
        """The words of each function that are not its arguments' names."""
        return {
            word
            for f in functions
            for word in {*self._words[f.body.start : f.body.stop]}
            if word not in self._words[f.head.start : f.head.stop]
        }

    def _declarations(
        self, function: regions.Function, visible: tuple[regions.Item, ...]
    ) -> declarations.Declarations:
        region = regions.Region(function.body, function, visible)
        return declarations.Declarations(Syntax(self._unit), region, [], {})

    def _result(
        self, function: regions.Function, returned: declarations.Variable, declarator: Node
    ) -> Variable | None:
        """What `main` returns says nothing of its work."""
        if getattr(declarator.type, "names", None) == ["void"] or function.name == "main":
            return None
        if returned.type is None or returned.extents:
            raise self._refusal(function, "it returns neither an integer nor a real")
        return Variable(RESULT, returned.type)

    def _preamble(self, words: list[str]) -> str:
        """Loop generators leave it to their users to declare `floord` or `sqrt`."""
        declared = {self._words[at] for item in self._items for at in item.tokens}
        called = {word for word, after in pairwise(words) if after == "("}
        missing = sorted(called - declared - self._functions.keys())
        lines = [f"#define {name}{_GENERATED[name]}\n" for name in missing if name in _GENERATED]
        for name in math_functions.SIGNATURES.keys() & missing:
            result, *arguments = math_functions.SIGNATURES[name]
            lines.append(f"{result} {name}({', '.join(arguments)});\n")
        return "".join(lines)

    def _refusal(self, function: regions.Function, cause: str) -> InputError:
        line = self._unit.line_of(self._unit.tokens[function.head.start])
        return refusal(function.name, cause, line)


def _is_mentioned(argument: Variable, words: list[str]) -> bool:
    return (argument.home.rpartition(".")[2] or argument.name) in words


def _is_mutable(variable: declarations.Variable) -> bool:
    """Whether it is a variable, and no constant, type or function."""
    node = variable.declaration
    if not isinstance(node, c_ast.Decl) or isinstance(node.type, c_ast.FuncDecl):
        return False
    return "const" not in node.quals or (variable.is_address and node.init is None)


def _definitions(words: list[str]) -> Iterator[tuple[str, str]]:
    """Those such as `last = n - 1`. They only help to find extents, which are then checked."""
    places = [at for at, word in enumerate(words) if word == "="]
    counts = Counter(words[at - 1] for at in places)
    for at in (at for at in places if counts[words[at - 1]] == 1):
        depth, end = 0, at + 1
        while end < len(words) and (depth or words[end] not in (",", ";", ")")):
            depth += (words[end] == "(") - (words[end] == ")")
            end += 1
        yield words[at - 1], " ".join(words[at + 1 : end])


def _constants(words: list[str]) -> Iterator[int]:
    """The integers, and what `4 * 32`, `1 << 6` and `i >> 5` stand for."""
    words = [word for word in words if word not in ("(", ")")]
    found = {word: literal(word) for word in {*words} if word.isalnum() and word[0].isdigit()}
    numbers = {w: n.value for w, n in found.items() if n and isinstance(n.value, int)}
    for left, sign, word in zip(["", "", *words], ["", *words], words, strict=False):
        if word in numbers:
            yield numbers[word]
            if sign in ("<<", ">>"):
                yield numbers.get(left, 1) << min(numbers[word], 32)
            elif sign == "*" and left in numbers:
                yield numbers[left] * numbers[word]
