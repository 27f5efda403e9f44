"""The state of lowering: the symbol table, and the statements that are being emitted."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from recover.frontends.c.builder.directives import Team
from recover.frontends.c.preprocessing.file_index import Definition, FileIndex
from recover.frontends.c.preprocessing.preprocessor import Token
from recover.frontends.c.preprocessing.source import Source
from recover.ir import nodes as ir, walk
from recover.ir.nodes import Body, Const, Expr, Place, Stmt, Type, Var
from recover.support.errors import Span

_QUOTE_WIDTH = 60


class UnreadError(Exception):
    """A construct has no form in the IR. The statement that holds it becomes `Opaque`."""

    def __init__(self, cause: str, tokens: range | None = None) -> None:
        super().__init__(cause)
        self.cause, self.tokens = cause, tokens


class Signature(NamedTuple):
    result: Qualified
    parameters: tuple[Type, ...] | None
    """None if there is no prototype."""
    is_variadic: bool


@dataclass(frozen=True)
class Qualified:
    """A type as C declares it. It `is_volatile` or `is_atomic` if anything that it leads to is."""

    type: Type
    is_const: bool = False
    is_restrict: bool = False
    is_volatile: bool = False
    is_atomic: bool = False
    alignment: int = 0
    """What an attribute of a `typedef` asks for."""
    signature: Signature | None = None


class Callee(NamedTuple):
    """A function's name. With a `problem`, its calls are not read."""

    name: str
    declarations: tuple[range, ...]
    type: Qualified | None
    problem: UnreadError | None = None


class Unread(NamedTuple):
    """A name whose declarations are not understood."""

    declarations: tuple[range, ...]
    problem: UnreadError


Meaning = Var | Const | Qualified | Callee | Unread
"""That of a variable, an enumerator, a `typedef` or tag, a function, or anything else."""


@dataclass(frozen=True)
class Lanes(Expr):
    """A vector's value, as a term of `ir.lanes`. It never gets into a statement.

    The term's lanes are those of whatever made it. Zeros, or a load from memory of no known type,
    can be `retyped` to any others.
    """

    type: ir.Vector
    term: Expr
    retyped: Callable[[ir.Scalar], Expr] | None = None


class Kept(NamedTuple):
    """The lanes of a vector variable, and whether each is always all ones or zero."""

    lane: ir.Scalar
    holds_masks: bool


class Layout(NamedTuple):
    size: int
    alignment: int


@dataclass
class Scope:
    """A tag is entered with its keyword, as `struct s`. `end` is the token that ends the scope."""

    outer: Scope | None
    end: int
    names: dict[str, Meaning] = field(default_factory=dict)
    defined: dict[int, Qualified] = field(default_factory=dict)
    """The structs, unions and enumerations, by the tokens that open them."""


class Grammar(NamedTuple):
    """The recursive rules of the grammar: types hold expressions, and these hold statements."""

    resolve: Callable[[File, str], None]
    """Enters a name of file scope, if it is declared."""
    tagged_type: Callable[[Context, int], Qualified]
    operand: Callable[[Context, Any], Expr | Place]
    value: Callable[[Context, Any], Expr]
    block_value: Callable[[Context, int, bool], Expr | None]
    statement: Callable[[Context, range, Sequence[Token] | None], None]


@dataclass
class File:
    """What the functions of one file share."""

    index: FileIndex
    predefined: dict[str, str]
    grammar: Grammar
    scope: Scope
    constants: dict[Var, Const] = field(default_factory=dict)
    """The `const` integers that are read as their values."""
    atomic: set[Var] = field(default_factory=set)
    unread: dict[Var, Unread] = field(default_factory=dict)
    """The variables whose uses are not read, since their initializers are not."""
    causes: dict[ir.Foreign | ir.Record, str] = field(default_factory=dict)
    """Why a type is not read."""
    layouts: dict[ir.Foreign | ir.Record, Layout] = field(default_factory=dict)
    postponed: dict[ir.Record, Callable[[], None]] = field(default_factory=dict)
    """What fills in each record that so far only pointers lead to."""
    open_records: set[ir.Record] = field(default_factory=set)
    """Those that are being filled in."""
    locals: list[tuple[str, range, Meaning]] = field(default_factory=list)
    """Each name that a function declares, with the tokens at which it is in scope."""
    vectors: dict[Var, int] = field(default_factory=dict)
    """The token of each variable whose lanes are decided by its uses."""
    kept: dict[int, Kept] = field(default_factory=dict)
    """Those decisions, by the tokens."""
    outdated: set[str] = field(default_factory=set)
    """The functions that were lowered before such a decision."""
    constant_vectors: dict[Var, Lanes] = field(default_factory=dict)
    lane_tests: dict[Var, tuple[Expr, int]] = field(default_factory=dict)
    """For an integer that keeps a comparison of vectors, the test in each bit, and their count."""
    functions: Mapping[str, ir.Function] = field(default_factory=dict)
    open_functions: set[str] = field(default_factory=set)
    """Those that are being lowered."""
    seen_pragmas: set[int] = field(default_factory=set)
    dropped: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))

    def context(self) -> Context:
        return Context(self, self.index.source, self.scope)


@dataclass
class Context:
    """Where a construct stands. Copies share `out`, unless they are made to capture it."""

    file: File
    source: Source
    scope: Scope
    function: Definition | None = None
    result: Var | None = None
    out: list[Stmt] = field(default_factory=list)
    licences: dict[str, ir.Licence] = field(default_factory=dict)
    is_in_region: bool = False
    is_in_unread_switch: bool = False
    """Whether a `break` here leaves a `switch` that has no form as tests."""
    team: Team | None = None
    """The threads that all run this statement."""

    def value(self, node: Any) -> Expr:
        return self.file.grammar.value(self, node)

    def statement(self, tokens: range, pragmas: Sequence[Token] | None = None) -> None:
        self.file.grammar.statement(self, tokens, pragmas)

    def emit(self, *statements: Stmt) -> None:
        for node in statements:
            if any(isinstance(value, Lanes) for value in walk.own_expressions(node)):
                raise UnreadError("a vector is not read in this place")
        self.out += statements

    def apart(self) -> Context:
        """The same place, with statements of its own."""
        return replace(self, out=[])

    def nested(self, end: int) -> Context:
        """A new scope, with statements of its own."""
        return replace(self, out=[], scope=Scope(self.scope, end))

    @property
    def body(self) -> Body:
        return tuple(self.out)

    def local(self, name: str) -> Meaning | None:
        scope = self.scope
        while scope.outer:
            if name in scope.names:
                return scope.names[name]
            scope = scope.outer
        return None

    def lookup(self, name: str) -> Meaning | None:
        if (found := self.local(name)) is not None:
            return found
        if name not in self.file.scope.names:
            self.file.grammar.resolve(self.file, name)
        return self.file.scope.names.get(name)

    def is_type_name(self, name: str) -> bool:
        found = self.local(name)
        return name in self.file.index.type_names if found is None else isinstance(found, Qualified)

    def declare(self, name: str, meaning: Meaning, at: int) -> None:
        self.scope.names[name] = meaning
        if self.scope.outer:
            self.file.locals.append((name, range(at, self.scope.end), meaning))

    def temporary(self, type_: Type, name: str = "value") -> Var:
        return Var(name, type_, ir.Storage.TEMPORARY)

    def allow(self, condition: str, span: Span | None, reassociates: bool = False) -> None:
        self.licences.setdefault(condition, ir.Licence(condition, span, reassociates))

    def drop(self, at: int, note: str) -> None:
        if note not in self.file.dropped[at]:
            self.file.dropped[at].append(note)

    def quoted(self, tokens: range) -> str:
        """The user's own text, for a message."""
        text, start, end = self.source.span(tokens)
        written = text.content[start:end] if end else " ".join(self.source.words_in(tokens))
        line = " ".join(written.split())
        return f"'{line}'" if len(line) <= _QUOTE_WIDTH else f"'{line[:_QUOTE_WIDTH]}…'"

    def unread(self, tokens: range, why: str) -> UnreadError:
        return UnreadError(f"cannot read {self.quoted(tokens)}: {why}", tokens)
