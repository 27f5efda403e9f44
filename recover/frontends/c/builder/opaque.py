"""Code that is not understood, as a digest of all that can bear on its meaning."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from recover.frontends.c.builder import mentions
from recover.frontends.c.builder.constants import evaluate
from recover.frontends.c.builder.context import (
    Callee,
    Context,
    Meaning,
    Qualified,
    Signature,
    Unread,
    UnreadError,
)
from recover.frontends.c.preprocessing.preprocessor import ENDSCOP, SCOP, Token, reached_names
from recover.frontends.c.preprocessing.source import TAGS
from recover.frontends.c.tokens import KEYWORDS, TOKEN, names_in
from recover.ir import build, nodes as ir, walk
from recover.ir.nodes import Const, Expr, Scalar, Stmt, Type, Var
from recover.support.errors import Span

_JUMPS = re.compile(r"goto|cleanup|__cleanup__|\w*(?:setjmp|longjmp|vfork|context)")
_CONCURRENT = re.compile(r"(?:__atomic|__sync|__c11_atomic|pthread|thrd|omp)_\w+")
_WITH_FIELD_NAMES = frozenset(["__builtin_offsetof", "struct", "union"])
_HIDING_WRITES = frozenset([
    "__asm__", "_Generic", "__real__", "__imag__", "__builtin_choose_expr", "__builtin_va_start",
    "__builtin_va_arg", "__builtin_va_copy", "__builtin_va_end",
])  # fmt: skip


class _Digest:
    """Tokens with variables by position, and any other name by what it is defined as."""

    def __init__(self, cx: Context) -> None:
        self.cx = cx
        self.parts: list[str] = []
        self.variables: dict[Var, bool] = {}
        """Whether each may be changed."""
        self.extents: list[Expr] = []
        self.callees: dict[str, None] = {}
        self.has_threads = False
        self._open: set[range] = set()

    def __str__(self) -> str:
        import hashlib

        return hashlib.sha256("\0".join(self.parts).encode(errors="replace")).hexdigest()[:32]

    @property
    def operands(self) -> tuple[Expr, ...]:
        found = self.variables.items()
        own = (build.address(var) if is_set else build.read(var) for var, is_set in found)
        return *own, *self.extents

    def add(self, cx: Context, tokens: range) -> None:
        if tokens in self._open:
            return
        self._open.add(tokens)
        source = cx.source
        words = set(source.words_in(tokens))
        hides_writes = not words.isdisjoint(_HIDING_WRITES)
        keeps_names = hides_writes or not words.isdisjoint(_WITH_FIELD_NAMES)
        for at in tokens:
            word, previous = source.words[at], source.word(at - 1)
            for pragma in source.pragmas.get(at, ()) if at > tokens.start else ():
                self.add_pragma(cx, pragma, at)
            if word in (SCOP, ENDSCOP):
                continue
            is_name = word.isidentifier() and word not in KEYWORDS
            if not is_name or previous in (".", "->", "goto"):
                self.parts.append(word)
                if word[0] == '"' and word[1:-1] in cx.file.index.definitions:
                    self.callees[word[1:-1]] = None  # An alias, or an `asm` label, may name it.
                continue
            if keeps_names or source.word(at + 1) == ":":
                self.parts.append(word)
            meaning = cx.lookup(f"{previous} {word}" if previous in TAGS else word)
            if meaning is None and source.word(at + 1) == "(" and not word.startswith("__"):
                self.callees[word] = None
            self.add_name(cx, word, meaning, hides_writes or mentions.is_changed(source, at))

    def add_pragma(self, cx: Context, pragma: Token, at: int) -> None:
        macros = cx.source.unit.macros_at(at)
        used = sorted(names_in(pragma.text) | reached_names(pragma.text, macros))
        self.parts += "#", *re.findall(TOKEN, pragma.text)
        self.has_threads = True
        for name in used:
            if name in macros:
                self.parts.append(repr(macros[name]))
            else:
                self.add_name(cx, name, cx.lookup(name), True)

    def add_name(self, cx: Context, name: str, meaning: Meaning | None, is_set: bool) -> None:
        outside = cx if cx.local(name) is not None else cx.file.context()
        match meaning:
            case Var() if meaning in cx.file.constants:
                self.parts.append(repr(cx.file.constants[meaning]))
                if is_set and meaning.outlives_call:
                    self.add_variable(meaning, is_set)
            case Var():
                self.add_variable(meaning, is_set)
                if meaning in cx.file.unread:
                    self.add_name(cx, name, cx.file.unread[meaning], is_set)
            case Const():
                self.parts.append(f"{name} = {meaning.value}")
            case Qualified():
                self.parts.append(f"{name} = {described(cx, meaning)}")
                self._add_extents(meaning.type)
            case Callee():
                self.callees[name] = None
                self.parts.append(f"{name}: {meaning.type and described(cx, meaning.type)}")
                for tokens in meaning.declarations if meaning.problem else ():
                    self.add(outside, tokens)
            case Unread():
                self.parts.append(name)
                for tokens in meaning.declarations:
                    self.add(outside, tokens)
            case None:
                is_own_name = name in ("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__")
                self.parts.append(f'"{cx.function.name}"' if is_own_name and cx.function else name)

    def add_variable(self, var: Var, is_set: bool) -> None:
        if var not in self.variables:
            is_atomic = var in self.cx.file.atomic
            type_ = Qualified(var.type, is_volatile=var.is_volatile, is_atomic=is_atomic)
            self.parts.append(described(self.cx, type_))
            self._add_extents(var.type)
        is_set |= var.is_volatile or not isinstance(var.type, Scalar | ir.Pointer)
        self.variables[var] = is_set or self.variables.get(var, False)
        self.parts.append(f"${[*self.variables].index(var)}")

    def _add_extents(self, type_: Type) -> None:
        self.extents += (extent for extent in walk.extents(type_) if evaluate(extent) is None)


def digest_of(cx: Context, tokens: range) -> str:
    digest = _Digest(cx)
    digest.add(cx, tokens)
    return str(digest)


def described(cx: Context, type_: Qualified) -> str:
    """A text that is equal for two types only if they are, variable extents aside."""
    seen: list[ir.Record] = []

    def spelled(part: Type) -> str:
        match part:
            case ir.Pointer():
                return f"*{spelled(part.target)}"
            case ir.Vector():
                whole = spelled(part.record) if part.record else part.declared
                return f"<{part.size} bytes of {whole}, aligned {part.alignment}>"
            case ir.Array():
                extent = "" if part.extent is None else evaluate(part.extent)
                return f"[{extent}]{spelled(part.element)}"
            case ir.Record() if part in seen:
                return f"^{seen.index(part)}"
            case ir.Record():
                seen.append(part)
                if part in cx.file.postponed:
                    cx.file.postponed.pop(part)()
                fields = (f"{f.name}@{f.offset} {spelled(f.type)}" for f in part.fields.values())
                return f"{{{'; '.join(fields) or part.name}}}{cx.file.layouts.get(part, '')}"
            case ir.Foreign():
                return part.digest
        return str(part)

    flags = {"const": type_.is_const, "volatile": type_.is_volatile, "_Atomic": type_.is_atomic}
    words = [word for word, is_set in flags.items() if is_set]
    aligned = f" aligned {type_.alignment}" if type_.alignment else ""
    return " ".join([*words, spelled(type_.type)]) + aligned


def described_function(cx: Context, signature: Signature) -> str:
    listed = [described(cx, Qualified(type_)) for type_ in signature.parameters or ()]
    ending = "?" if signature.parameters is None else "..." if signature.is_variadic else ""
    return f"{described(cx, signature.result)}({', '.join([*listed, ending])})"


def opaque(
    cx: Context, tokens: range, problem: UnreadError, role: str = "", sets: Sequence[Var] = ()
) -> Stmt:
    """These tokens as one statement. `role` tells how it gives the variables that it `sets`."""
    source, digest = cx.source, _Digest(cx)
    digest.parts.append(role)
    for var in sets:
        digest.add_variable(var, True)
    digest.add(cx, tokens)
    cx.file.seen_pragmas.update(at for at in source.pragmas if at in tokens[1:])
    words = source.words_in(tokens)
    node = ir.Opaque(
        str(digest),
        digest.operands,
        problem.cause,
        callees=tuple(digest.callees),
        jumps=role == "jump" or _may_jump(cx, tokens),
        has_loops=source.has_loop(tokens),
        is_concurrent=digest.has_threads or any(map(_CONCURRENT.fullmatch, words)),
        span=source.span(problem.tokens or tokens),
        tag=tokens,
    )
    return ir.Region((node,), span=node.span, tag=tokens) if SCOP in words else node


@contextmanager
def guarded(cx: Context, tokens: range, role: str = "", sets: Sequence[Var] = ()) -> Iterator[None]:
    """If these tokens cannot be lowered, put one `Opaque` in the place of what was emitted."""
    before = len(cx.out)
    try:
        yield
    except UnreadError as problem:
        cx.out[before:] = [opaque(cx, tokens, problem, role, sets)]


def marker(
    cx: Context,
    cause: str,
    span: Span,
    tokens: Sequence[range],
    pragmas: Sequence[tuple[int, Token]] = (),
) -> ir.Opaque:
    """Says that what follows, which is lowered all the same, is under something unknown."""
    digest = _Digest(cx)
    for at, pragma in pragmas:
        digest.add_pragma(cx, pragma, at)
    for part in tokens:
        digest.add(cx, part)
    return ir.Opaque(str(digest), (), cause, is_concurrent=True, span=span)


def _may_jump(cx: Context, tokens: range) -> bool:
    """Within an expression, only a block can hold a jump or a label."""
    words = cx.source.words_in(tokens)
    if any(map(_JUMPS.fullmatch, words)) or {"return", "break", "continue", "case"} & {*words}:
        return True
    after_statement = (at for at in tokens if cx.source.word(at - 1) in (";", "{", "}"))
    return any(cx.source.label_end(at) for at in after_statement)
