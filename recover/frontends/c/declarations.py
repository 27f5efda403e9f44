"""What the names in a region mean. A declaration is parsed only when its name is asked for."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from pycparser import c_ast

from recover.frontends.c.literals import literal
from recover.frontends.c.math_functions import PURE
from recover.frontends.c.regions import Function, Item, Region
from recover.frontends.c.syntax import INFERRED, Syntax
from recover.frontends.c.tokens import KEYWORDS
from recover.frontends.c.trees import Node, descendants, spelled
from recover.poly.scop import c_types
from recover.support.errors import InputError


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
    record: Node | None = None
    """The `struct` or `union` that an element is."""
    is_volatile: bool = False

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

    @property
    def is_address(self) -> bool:
        """Whether it is a pointer that can be set."""
        is_argument = self.home == "argument"
        return bool(self.extents) and (self.extents[0] is None or is_argument)

    @property
    def shape(self) -> tuple[str | int | None, ...]:
        """Equal for two variables of one type."""
        extents = (extent and spelled(extent) for extent in self.extents)
        return self.type, self.record and identity(self.record), *extents


class Field(NamedTuple):
    declaration: Node
    is_in_union: bool


def _fields(record: Node, is_in_union: bool = False) -> Iterator[tuple[str, Field]]:
    """Those of a member without a name count as the record's own."""
    is_in_union |= isinstance(record, c_ast.Union)
    for member in (member for member in record.decls or () if isinstance(member, c_ast.Decl)):
        if member.name:
            yield member.name, Field(member, is_in_union)
        elif isinstance(member.type, c_ast.Struct | c_ast.Union):
            yield from _fields(member.type, is_in_union)


def identity(record: Node) -> str | int:
    """Equal for two mentions of one `struct`."""
    return record.name or id(record)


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
        self._own_items = [
            (item, words)
            for item, words in self._items
            if item.is_signature or item.tokens.start >= self._body_start
        ]
        self._parsed: dict[str, tuple[Node, list[Node]]] = {}
        self._declared_by: dict[Item, list[Node]] = {}
        self._named_by: dict[Item, dict[str, list[Node | Variable]]] = {}
        self._types: dict[str, Variable] = {}
        self._found: dict[str, Variable | None] = {}
        for item, words in self._items:
            if "typedef" in words:
                syntax.type_names.update(_typedef_names(syntax.words(item.tokens)))
            elif region.function and item.tokens.start >= region.function.head.start:
                for node in self._declarations(item) if words & syntax.type_names else ():
                    where = range(item.tokens.stop, region.function.body.stop)
                    syntax.hidden_types.update(
                        {node.name: where} if node.name in syntax.type_names else {}
                    )

    def variable(self, name: str) -> Variable | None:
        """None if nothing declares the name."""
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
        own = (item for item, words in reversed(self._own_items) if name in words)
        return next((found for item in own for found in self._declared(item, name)), None)

    def defines(self, name: str) -> bool:
        """Whether the file gives a function of this name a body."""
        return name in self._functions and not self.is_hidden(name)

    def is_pure(self, name: str) -> bool:
        """Whether a call of this name is one of the library's that only compute a value."""
        return name in PURE and not self.is_hidden(name)

    def is_hidden(self, function: str) -> bool:
        """Whether the name is that of a pointer here."""
        if (variable := self.local(function)) is None:
            return False
        is_prototype = isinstance(getattr(variable.declaration, "type", None), c_ast.FuncDecl)
        return variable.home == "argument" or not is_prototype

    def function(self, name: str) -> tuple[Node, list[Node]]:
        """The declarator and the statements of one that the file `defines`."""
        if name not in self._parsed:
            function = self._functions[name]
            head = self.syntax.parse(function.head, ";")[0].type
            self._parsed[name] = head, self.syntax.parse(function.body)
        return self._parsed[name]

    def fields(self, record: Node) -> dict[str, Field]:
        """Those of a `struct` or a `union`, which may be given by its tag alone."""
        mentions = (item for item, words in reversed(self._items) if {record.name, "{"} <= words)
        trees = (node for item in mentions for node in self._declarations(item))
        found = (
            inner for node in trees for inner in descendants(node) if type(inner) is type(record)
        )
        named = (inner for inner in found if inner.name == record.name and inner.decls)
        return dict(_fields(record if record.decls else next(named, record)))

    def typed(self, declarator: Node) -> Variable:
        if isinstance(declarator, c_ast.ArrayDecl | c_ast.PtrDecl):
            inner = self.typed(declarator.type)
            return replace(inner, extents=(getattr(declarator, "dim", None), *inner.extents))
        if isinstance(declarator, c_ast.TypeDecl | c_ast.Typename):
            inner = self.typed(declarator.type)
            return replace(inner, is_volatile=True) if "volatile" in declarator.quals else inner
        if isinstance(declarator, c_ast.Enum):
            return Variable("int" if self._may_be_negative(declarator) else "unsigned int")
        if isinstance(declarator, c_ast.Struct | c_ast.Union):
            return Variable(None, record=declarator)
        if not isinstance(declarator, c_ast.IdentifierType) or declarator.names == [INFERRED]:
            return Variable(None)
        if declarator.names[0] in self.syntax.type_names:
            named = self._type_named(declarator.names[0])
            return replace(named, value=None, declaration=None, home="block")
        return Variable(c_types.canonical(declarator.names))

    def _type_named(self, name: str) -> Variable:
        if name not in self._types:
            self._types[name] = Variable(None)
            mentions = (item for item, words in reversed(self._items) if {name, "typedef"} <= words)
            declared = (found for item in mentions for found in self._declared(item, name))
            self._types[name] = next(declared, Variable(None))
        return self._types[name]

    def _may_be_negative(self, enum: Node) -> bool:
        """GCC and Clang make any other enumeration unsigned."""
        texts = (" ".join(self.syntax.words(item.tokens)) for item, _ in self._items)
        own = next((text for text in texts if f"enum {enum.name} {{" in text), "")
        return bool({"-", "~"} & {*(spelled(enum) if enum.values else own)})

    def _declared(self, item: Item, name: str) -> Iterator[Variable]:
        for node in self._by_name(item).get(name, ()):
            if isinstance(node, Variable):
                yield node
            else:
                is_outside = item.tokens.start < self._body_start
                home = "argument" if item.is_signature else "file" if is_outside else "block"
                variable = replace(self.typed(node.type), declaration=node, home=home)
                is_constant = "const" in node.quals and variable.is_integer
                first = _number(getattr(node, "init", None)) if is_constant else None
                if first is not None and variable.type:
                    first = c_types.converted(first, variable.type)
                yield replace(variable, value=first)

    def _by_name(self, item: Item) -> dict[str, list[Node | Variable]]:
        """An item's declarators and enumerators. A signature may have thousands."""
        if item not in self._named_by:
            found: dict[str, list[Node | Variable]] = {}
            for node in self._declarations(item):
                lists = (x for x in descendants(node) if isinstance(x, c_ast.EnumeratorList))
                for name, value in (each for inner in lists for each in _enumerated(inner)):
                    found.setdefault(name, []).append(Variable("int", value=value))
                if not isinstance(getattr(node, "type", None), c_ast.Struct | c_ast.Union):
                    found.setdefault(node.name, []).append(node)
            self._named_by[item] = found
        return self._named_by[item]

    @property
    def arguments(self) -> tuple[str, ...]:
        heads = (item for item, _ in self._items if item.is_signature)
        with suppress(InputError):
            return tuple(node.name for head in heads for node in self._declarations(head))
        return ()

    def _declarations(self, item: Item) -> list[Node]:
        if item not in self._declared_by:
            self._declared_by[item] = self._parse(item)
        return self._declared_by[item]

    def _parse(self, item: Item) -> list[Node]:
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
