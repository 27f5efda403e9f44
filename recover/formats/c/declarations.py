"""What the names in a region mean. A declaration is parsed only when its name is asked for."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from pycparser import c_ast

from recover.formats.c.math_functions import SIGNATURES
from recover.formats.c.regions import Function, Item, Region
from recover.formats.c.syntax import (
    Node,
    Syntax,
    arguments_of,
    assigned_by,
    descendants,
    names_used,
    spelled,
)
from recover.formats.c.tokens import KEYWORDS
from recover.model import c_types
from recover.model.body import Literal
from recover.model.errors import InputError


@dataclass(frozen=True, slots=True)
class Variable:
    """`type` is that of an element, None if not arithmetic. A pointer's extent is None."""

    type: str | None
    extents: tuple[Node | None, ...] = ()
    value: int | None = None
    """That of an integer constant: a macro, an enumerator or a `const`."""
    declaration: Node | None = None
    home: str = "block"
    """Where it is declared: in a `block`, as an `argument`, or at the level of the `file`."""

    @property
    def storage(self) -> set[str]:
        return set(getattr(self.declaration, "storage", ()))

    @property
    def is_automatic(self) -> bool:
        """Whether it ends with the call of its function."""
        return self.home != "file" and not self.storage & {"static", "extern"}

    @property
    def is_pointer(self) -> bool:
        """Whether its elements lie in memory that is not its own."""
        is_array = isinstance(getattr(self.declaration, "type", None), c_ast.ArrayDecl)
        is_own = is_array and self.home != "argument" and None not in self.extents[1:]
        return bool(self.extents) and not is_own

    @property
    def is_restricted(self) -> bool:
        outermost = getattr(self.declaration, "type", None)
        qualifiers = (*getattr(outermost, "quals", ()), *getattr(outermost, "dim_quals", ()))
        return "restrict" in qualifiers and None not in self.extents[1:]

    @property
    def is_integer(self) -> bool:
        return not self.extents and self.type is not None and c_types.is_integer(self.type)


class Formula(NamedTuple):
    """The value that a function returns, its declarator, and those of its arguments."""

    result: Node
    signature: Node
    arguments: list[Node]

    def called_with(self, values: list[Node]) -> Node:
        """The call as an expression, with casts where C converts."""
        casts = {d.name: _cast(d, value) for d, value in zip(self.arguments, values, strict=True)}
        uses = (n for n in descendants(self.result) if isinstance(n, c_ast.ID) and n.name in casts)
        result = deepcopy(self.result, {id(use): casts[use.name] for use in uses})
        return _cast(self.signature, result)


class Declarations:
    """The names that are visible where a region starts."""

    def __init__(
        self, syntax: Syntax, region: Region, functions: list[Function], macros: Mapping[str, int]
    ) -> None:
        self.syntax = syntax
        self.macros = macros
        self._functions = {function.name: function for function in functions}
        self._items = [(item, frozenset(syntax.words(item.tokens))) for item in region.visible]
        self._body_start = region.function.body.start if region.function else 0
        self._found: dict[str, Variable | None] = {}
        for item, words in self._items:
            if "typedef" in words:
                syntax.type_names.update(_typedef_names(syntax.words(item.tokens)))

    def variable(self, name: str) -> Variable | None:
        """None if nothing declares the name. A type's name gives what it would declare."""
        if name in self.macros:
            return Variable("int", value=self.macros[name])
        if name not in self._found:
            self._found[name] = None
            mentions = (item for item, words in reversed(self._items) if name in words)
            declared = (found for item in mentions for found in self._declared(item, name))
            self._found[name] = next(declared, None)
        return self._found[name]

    def local(self, name: str) -> Variable | None:
        """What the function itself declares. This looks into no header."""
        own = (item for item, words in reversed(self._items) if name in words)
        own = (item for item in own if item.is_signature or item.tokens.start >= self._body_start)
        return next((found for item in own for found in self._declared(item, name)), None)

    def defines(self, name: str) -> bool:
        """Whether the file gives a function of this name a body."""
        return name in self._functions

    def formula(self, call: Node) -> Formula:
        """The file's own function that is called, which must only return a formula."""
        function = self._functions[call.name.name]
        with suppress(InputError):
            signature = self.syntax.parse(function.head, ";")[0].type
            result = _returned(self.syntax.parse(function.body))
            declared = [d for d in getattr(signature.args, "params", ()) if getattr(d, "name", "")]
            typed = [self.typed(d.type) for d in (signature, *declared)]
            if result and len(declared) == len(arguments_of(call)):
                called = {n.name.name for n in descendants(result) if _is_plain_call(n)}
                known = {*(d.name for d in declared), *called & SIGNATURES.keys()}
                is_pure = not any(map(assigned_by, descendants(call)))
                is_plain = all(variable.type and not variable.extents for variable in typed)
                if is_pure and is_plain and set(names_used(result)) <= known:
                    return Formula(result, signature, declared)
        cause = (
            f"cannot follow {function.name}: it does more than return a formula of its arguments"
        )
        raise self.syntax.error(cause, call)

    def typed(self, declarator: Node) -> Variable:
        if isinstance(declarator, c_ast.ArrayDecl | c_ast.PtrDecl):
            inner = self.typed(declarator.type)
            return replace(inner, extents=(getattr(declarator, "dim", None), *inner.extents))
        if isinstance(declarator, c_ast.TypeDecl | c_ast.Typename):
            return self.typed(declarator.type)
        if isinstance(declarator, c_ast.Enum):
            return Variable("int" if self._may_be_negative(declarator) else "unsigned int")
        if not isinstance(declarator, c_ast.IdentifierType):
            return Variable(None)
        if declarator.names[0] in self.syntax.type_names:
            return self.variable(declarator.names[0]) or Variable(None)
        return Variable(c_types.canonical(declarator.names))

    def _may_be_negative(self, enum: Node) -> bool:
        """GCC and Clang make any other enumeration unsigned."""
        texts = (" ".join(self.syntax.words(item.tokens)) for item, _ in self._items)
        own = next((text for text in texts if f"enum {enum.name} {{" in text), "")
        return bool({"-", "~"} & {*(spelled(enum) if enum.values else own)})

    def _declared(self, item: Item, name: str) -> Iterator[Variable]:
        for node in self._declarations(item):
            for inner in descendants(node):
                if isinstance(inner, c_ast.EnumeratorList):
                    yield from (
                        Variable("int", value=v) for n, v in _enumerated(inner) if n == name
                    )
            if node.name == name:
                is_outside = item.tokens.start < self._body_start
                home = "argument" if item.is_signature else "file" if is_outside else "block"
                variable = replace(self.typed(node.type), declaration=node, home=home)
                is_constant = "const" in node.quals and variable.is_integer
                first = _number(getattr(node, "init", None)) if is_constant else None
                if first is not None and variable.type:
                    first = c_types.converted(first, variable.type)
                yield replace(variable, value=first)

    @property
    def arguments(self) -> tuple[str, ...]:
        heads = (item for item, _ in self._items if item.is_signature)
        with suppress(InputError):
            return tuple(node.name for head in heads for node in self._declarations(head))
        return ()

    def _declarations(self, item: Item) -> list[Node]:
        try:
            nodes = self.syntax.parse(item.tokens, ";")
        except InputError:
            if item.is_signature:
                raise
            return []  # Most likely an extension in a header. Its names count as undeclared.
        first = nodes[0] if nodes else None
        if item.is_signature:
            arguments = getattr(getattr(first, "type", None), "args", None)
            nodes = arguments.params if arguments else []
        elif isinstance(first, c_ast.For) and self.syntax.words(item.tokens)[-1] == ")":
            nodes = getattr(first.init, "decls", [])
        return [node for node in nodes if isinstance(node, c_ast.Decl | c_ast.Typedef)]


def _cast(declaration: Node, value: Node) -> Node:
    unnamed = c_ast.TypeDecl(None, [], None, declaration.type.type)
    return c_ast.Cast(c_ast.Typename(None, [], None, unnamed), value, value.coord)


def _returned(statements: list[Node]) -> Node | None:
    """The value of statements that only choose what to return."""
    match statements:
        case [c_ast.Return(expr=result), *_]:
            return result
        case [c_ast.Compound(block_items=inner), *rest]:
            return _returned([*(inner or ()), *rest])
        case [c_ast.If(cond=test, iftrue=then, iffalse=otherwise), *rest]:
            arms = _returned([then]), _returned([otherwise] if otherwise else rest)
            return c_ast.TernaryOp(test, *arms, test.coord) if all(arms) else None
    return None


def _is_plain_call(node: Node) -> bool:
    return isinstance(node, c_ast.FuncCall) and isinstance(node.name, c_ast.ID)


def _typedef_names(words: list[str]) -> Iterator[str]:
    """The names that a `typedef` uses or declares, which the parser must know beforehand."""
    depth, previous = 0, ""
    for word in filter(None, words):
        depth += (word in ("{", "[", "(")) - (word in ("}", "]", ")"))
        is_declarator = depth == 0 or (depth == 1 and previous == "(*")
        is_tag = previous in ("struct", "union", "enum")
        if is_declarator and not is_tag and word.isidentifier() and word not in KEYWORDS:
            yield word
        previous = "(*" if (previous, word) == ("(", "*") else word


def _enumerated(enumerators: Node) -> Iterator[tuple[str, int | None]]:
    value: int | None = 0
    for enumerator in enumerators.enumerators:
        value = value if enumerator.value is None else _number(enumerator.value)
        yield enumerator.name, value
        value = None if value is None else value + 1


def _number(node: Node | None) -> int | None:
    found = literal(node.value) if isinstance(node, c_ast.Constant) else None
    return found.value if found and isinstance(found.value, int) else None


def literal(text: str) -> Literal | None:
    """A constant with its type; None for a string, or a number that no type here holds."""
    if re.fullmatch(r"'[ -\[\]-~]'", text):
        return Literal("int", ord(text[1]))
    text = text.lower()
    if found := re.fullmatch(r"(0x[0-9a-f]{1,32}|0b[01]+|0[0-7]*|[1-9][0-9]{0,32})([ul]*)", text):
        return _integer(found[1], found[2])
    found = re.fullmatch(r"([0-9.]+(?:e[-+]?[0-9]+)?|0x[0-9a-f.]+p[-+]?[0-9]{1,3})([fl]?)", text)
    if not found:
        return None
    value = float.fromhex(found[1]) if text.startswith("0x") else float(found[1])
    is_near = found[2] == "l" and (text.startswith("0x") or Decimal(found[1]) != value)
    type_ = {"": "double", "f": "float", "l": "long double"}[found[2]]
    return Literal(type_, value, found[1] * is_near)


def _integer(digits: str, suffix: str) -> Literal | None:
    value = int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
    signs = ["unsigned "] if "u" in suffix else ["", "unsigned "] if digits[0] == "0" else [""]
    sizes = ("int", "long", "long long")[suffix.count("l") :]
    types = (sign + size for size in sizes for sign in signs)
    return next((Literal(t, value) for t in types if value <= c_types.largest(t)), None)
