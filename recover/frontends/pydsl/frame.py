"""What a kernel's loops work on: its sizes, its arrays and its names."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from recover.frontends.pydsl import arithmetic
from recover.frontends.pydsl.arithmetic import Value
from recover.frontends.pydsl.kernels import Function
from recover.frontends.pydsl.library import INDEX, MemRefType, ScalarType
from recover.frontends.pydsl.namespace import Constant
from recover.frontends.pydsl.variables import Buffer, Held, Tags, Variables
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.row import Row
from recover.poly.scop.body import Expression, Load, operands_of
from recover.poly.scop.kernel import Array, Computation
from recover.poly.scop.origin import Interface, Local, Words
from recover.poly.size import TOO_MANY_VARIABLES
from recover.support import limits
from recover.support.errors import InputError, LimitError
from recover.support.names import fresh, identifiers


@dataclass(frozen=True, slots=True)
class Scope:
    """What encloses a statement. `loops` has the place of each, `guard` any test on data."""

    iterators: tuple[str, ...] = ()
    loops: tuple[int, ...] = ()
    domain: Domain = EVERYWHERE
    guard: Held | None = None
    tags: Tags = field(default_factory=dict)
    """Those that `recursively` gives to all that is within it."""


class Frame:
    def __init__(self, function: Function) -> None:
        self.names = function.names
        self.variables = Variables(self.names.bound_in(function.node))
        self.parameters: list[str] = []
        self.arrays: dict[str, Array] = {}
        self.memrefs: list[str] = []
        """Those that the caller passes."""
        self.depths: dict[str, int] = {}
        """The number of loops around the place where each of the kernel's own arrays is made."""
        self.returned: list[str] = []
        self._arguments: list[str] = []
        self._types: dict[str, str] = {}
        self._measures: dict[int, tuple[Expression, int, int]] = {}
        given = function.node.args
        for rest in filter(None, (given.vararg, given.kwarg)):
            raise self.names.source.error("a kernel's arguments are listed one by one", rest)
        for argument in (*given.posonlyargs, *given.args, *given.kwonlyargs):
            with self.names.source.at(argument):
                self.variables[argument.arg] = Held(self._argument(argument))

    def _argument(self, argument: ast.arg) -> Value | Buffer:
        if argument.annotation is None:
            raise InputError(f"{argument.arg} needs a type, as in `{argument.arg}: Index`")
        type_, name = self.names.type(argument.annotation), self.fresh(argument.arg)
        self._arguments.append(name)
        if isinstance(type_, MemRefType):
            self.memrefs.append(name)
            extents = (None if n is None else Row.number(n) for n in type_.shape)
            return self._declare(name, type_.element, extents)
        if type_ != INDEX:
            self._declare(name, type_, ())
            return Value(type_, Load(type_.c_type, name, ()))
        if len(self.parameters) == limits.VARIABLES:
            raise LimitError(TOO_MANY_VARIABLES)
        self.parameters.append(name)
        self._types[name] = INDEX.name
        return arithmetic.index(Row.atom(name))

    def _declare(self, name: str, element: ScalarType, extents: Iterable[Row | None]) -> Buffer:
        self.arrays[name] = Array(name, element.c_type, tuple(extents))
        self._types[name] = element.name
        return Buffer(self.arrays[name], element)

    def fresh(self, name: str, taken: Iterable[str] = ()) -> str:
        return fresh(identifiers([name])[name], {*self._types, *taken})

    def allocate(self, name: str, element: ScalarType, shape: Iterable[Row], depth: int) -> Buffer:
        if len(self.depths) == limits.VARIABLES:
            raise LimitError(TOO_MANY_VARIABLES)
        buffer = self._declare(self.fresh(name), element, shape)
        self.depths[buffer.array.name] = depth
        return buffer

    def callee(self, node: ast.expr) -> Constant:
        """What is called, unless a name of the kernel hides it."""
        return None if self._is_own(node) else self.names.value(node)

    def origin(self, node: ast.expr) -> str:
        return "" if self._is_own(node) else self.names.origin(node)

    def _is_own(self, node: ast.expr) -> bool:
        return any(isinstance(n, ast.Name) and n.id in self.variables.names for n in ast.walk(node))

    def measure(self, node: Expression) -> tuple[int, int]:
        """The size and depth of an expression, which shares the values that it uses twice."""
        if id(node) not in self._measures:
            parts = [(0, 0), *map(self.measure, operands_of(node))]
            size, depth = 1 + sum(size for size, _ in parts), 1 + max(depth for _, depth in parts)
            if size > limits.BODY_OPERATIONS or depth > limits.TREE_DEPTH:
                raise LimitError(
                    f"this value is past the limits of {limits.BODY_OPERATIONS} operations,"
                    f" nested {limits.TREE_DEPTH} deep; store a part of it in a buffer"
                )
            self._measures[id(node)] = node, size, depth  # The node is kept, so its id stays.
        return self._measures[id(node)][1:]

    def interface(self, computations: Iterable[Computation], line: int) -> Interface:
        """`line` is that of the function's last statement."""
        hidden = frozenset(self.depths).difference(self.returned)
        users: dict[str, set[str]] = {name: set() for name in self.arrays}
        for computation in computations:
            for access in computation.accesses or ():
                users[access.array].add(computation.statement)
        return Interface(
            (*self._arguments, *(name for name in self.returned if name in self.depths)),
            tuple((name, (type_, *self._shape(name))) for name, type_ in self._types.items()),
            hidden,
            tuple(
                Local(n, depth, frozenset(users[n])) for n, depth in self.depths.items() if depth
            ),
            ((("return", *self.returned), line),) if self.returned else (),
            dead=hidden,
        )

    def _shape(self, name: str) -> Words:
        extents = self.arrays[name].extents if name in self.arrays else ()
        shape = ",".join("?" if extent is None else extent.text(()) for extent in extents)
        return tuple(re.findall(r"\w+|\S", shape))
