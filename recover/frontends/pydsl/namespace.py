"""What the names around a function stand for, as far as that shows without running the file.

A name has a meaning only if all that binds it is one plain import, assignment or definition. Then
neither the order of the file nor the context that `compile` is given can change it.
"""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from recover.frontends.pydsl import numbers
from recover.frontends.pydsl.library import (
    DYNAMIC,
    EXPORTS,
    SCALAR_TYPES,
    Imported,
    MemRefType,
    ScalarType,
    imported,
)
from recover.frontends.pydsl.numbers import Number
from recover.frontends.pydsl.syntax import Source, arguments_of, own_nodes, spelled
from recover.support import limits
from recover.support.errors import InputError, LimitError

Constant = (
    Number | str | Imported | ScalarType | MemRefType | ast.FunctionDef | tuple[object, ...] | None
)
Scope = ast.Module | ast.FunctionDef | ast.ClassDef
_Definition = Imported | ast.expr | ast.FunctionDef | None
"""None is a binding whose value only a run would tell."""
_BUILTINS = ("globals", "locals", "max", "min", "range")


class Definitions:
    """What binds each name, scope by scope."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self._scopes: dict[Scope, dict[str, set[_Definition]]] = {}

    def of(self, scope: Scope) -> dict[str, set[_Definition]]:
        if scope not in self._scopes:
            found = self._scopes[scope] = defaultdict(set)
            for name, definition in self._bindings(scope):
                found[name].add(definition)
        return self._scopes[scope]

    @cached_property
    def changing(self) -> set[str]:
        """The names that other code may bind, or whose lists it may alter."""
        names = set()
        for node in ast.walk(self.source.tree):
            match node:
                case ast.Global(own) | ast.Nonlocal(own):
                    names.update(own)
                case ast.Attribute(ast.Name(name)) | ast.Subscript(ast.Name(name), _, ast.Store()):
                    names.add(name)
                case ast.Call(ast.Name("Var") | ast.Attribute(_, "Var"), [ast.Constant(name), *_]):
                    names.add(str(name))  # The autotuner puts these in the context.
        return names

    def _bindings(self, scope: Scope) -> Iterator[tuple[str, _Definition]]:
        plain: dict[ast.AST, _Definition] = {}
        for statement in scope.body:
            match statement:
                case ast.Assign(targets, value):
                    for target in targets:
                        plain |= _unpacked(target, value)
                case ast.AnnAssign(target, _, value):
                    plain[target] = value
        for node in own_nodes(scope):
            match node:
                case ast.Import() | ast.ImportFrom():
                    yield from self._imports(node)
                case ast.Name(name, ast.Store() | ast.Del()):
                    yield name, plain.get(node)
                case ast.FunctionDef(name):
                    yield name, node
                case ast.arg(name) | ast.ClassDef(name) | ast.AsyncFunctionDef(name):
                    yield name, None
                case ast.MatchAs(_, str(name)) | ast.ExceptHandler(_, str(name)):
                    yield name, None

    def _imports(self, node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Imported]]:
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                yield alias.asname or name, Imported(name)
            elif alias.name != "*":
                module = "." * node.level + (node.module or "")
                yield alias.asname or alias.name, Imported(f"{module}.{alias.name}")
            elif node.module in EXPORTS:
                yield from ((n, Imported(f"{node.module}.{n}")) for n in EXPORTS[node.module])
            else:
                cause = "this import may bind any name; list the names that the file uses"
                raise self.source.error(cause, node)


def _unpacked(target: ast.expr, value: ast.expr) -> dict[ast.AST, _Definition]:
    match target, value:
        case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
            return dict(zip(names, values, strict=True))
    return {target: value}


class Namespace:
    """The names that are visible within the last of `scopes`, less those that are `hidden`."""

    def __init__(
        self, definitions: Definitions, scopes: Sequence[Scope], hidden: Collection[str] = ()
    ) -> None:
        self.source, self.hidden = definitions.source, hidden
        self._definitions, self._scopes = definitions, scopes
        self._known: dict[str, Constant] = {}
        self._depth = 0

    def within(self, scope: Scope) -> "Namespace":
        return Namespace(self._definitions, (*self._scopes, scope))

    def within_kernel(self, function: ast.FunctionDef) -> "Namespace":
        """PyDSL compiles the function, so the names that it binds have no constant values."""
        return Namespace(self._definitions, self._scopes, {*self._definitions.of(function)})

    @cached_property
    def _outside(self) -> "Namespace":
        return Namespace(self._definitions, self._scopes) if self.hidden else self

    def origin(self, node: ast.expr) -> str:
        """The full name of what is imported, or nothing for anything else."""
        with suppress(InputError):
            if isinstance(value := self.value(node), Imported):
                return value.name
        return ""

    def value(self, node: ast.expr) -> Constant:
        self._depth += 1
        try:
            with self.source.at(node):
                if self._depth > limits.NESTING:
                    raise LimitError(f"definitions nest deeper than the limit, {limits.NESTING}")
                return self._value(node)
        finally:
            self._depth -= 1

    def type(self, annotation: ast.expr) -> ScalarType | MemRefType:
        match annotation:
            case ast.Subscript(ast.Name("Annotated"), ast.Tuple([base, *_])):
                return self.type(base)
            case ast.Constant(str(name)):
                return self.type(ast.copy_location(ast.Name(name), annotation))
        if not isinstance(type_ := self.value(annotation), ScalarType | MemRefType):
            raise self.source.error(_no_type(annotation), annotation)
        return type_

    def scalar_type(self, node: ast.expr) -> ScalarType:
        if not isinstance(type_ := self.value(node), ScalarType):
            raise self.source.error(_no_type(node), node)
        return type_

    def _value(self, node: ast.expr) -> Constant:
        match node:
            case ast.Constant(int(number) | float(number)):
                return numbers.checked(number)
            case ast.Constant(str() | None as word):
                return word
            case ast.Name(name) if name in self.hidden:
                raise InputError(f"{name} is a variable here, and must be a constant; write it out")
            case ast.Name(name):
                if name not in self._known:
                    self._known[name] = self._named(name)
                return self._known[name]
            case ast.Attribute(base, name) if module := self.origin(base):
                return imported(f"{module}.{name}")
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(self.value, items))
            case ast.UnaryOp(op, operand):
                return numbers.folded(op, self._number(operand))
            case ast.BinOp(left, op, right):
                return numbers.folded(op, self._number(left), self._number(right))
            case ast.Subscript(base, index) if self.origin(base) == "pydsl.memref.MemRef":
                element, *shape = getattr(index, "elts", None) or [index]
                return _memref(self.scalar_type(element), tuple(map(self.value, shape)))
            case ast.Call(function) if self.origin(function) == "pydsl.memref.MemRefFactory":
                if any(keyword.arg in ("offset", "strides") for keyword in node.keywords):
                    raise InputError("strides and offsets are not read; use the default layout")
                given = arguments_of(node, ("shape", "element_type"), ("memory_space", "name"))
                return _memref(self.scalar_type(given["element_type"]), self.value(given["shape"]))
        raise InputError(f"only running the file would tell what {spelled(node)} is; write it out")

    def _number(self, node: ast.expr) -> Number:
        if not isinstance(value := self.value(node), Number):
            raise InputError(f"{spelled(node)} is not a number")
        return value

    def _named(self, name: str) -> Constant:
        found = {d for scope in self._scopes for d in self._definitions.of(scope).get(name, ())}
        if not found and name in _BUILTINS:
            return Imported(f"builtins.{name}")
        if not found and name not in self._definitions.changing:
            raise InputError(f"{name} is not defined in this file; import or assign it")
        match list(found):
            case [Imported(full_name)]:
                return imported(full_name)
            case [ast.FunctionDef() as function]:
                return function
            case [ast.expr() as value] if name not in self._definitions.changing:
                return self._outside.value(value)
        cause = f"only running the file would tell what {name} is"
        raise InputError(f"{cause}; assign it once, outside any loop or branch")


def _no_type(node: ast.expr) -> str:
    known = ", ".join(type_.name for type_ in SCALAR_TYPES)
    return f"the type {spelled(node)} is not read; use {known}, or a MemRef of one"


def _memref(element: ScalarType, shape: Constant) -> MemRefType:
    if not isinstance(shape, tuple) or not all(
        extent == DYNAMIC or (type(extent) is int and extent >= 0) for extent in shape
    ):
        raise InputError("a shape is a tuple of sizes, each a number or DYNAMIC")
    return MemRefType(element, tuple(n if isinstance(n, int) else None for n in shape))
