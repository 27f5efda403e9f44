"""Declarations: entering what they declare in a scope, and lowering those within a function."""

from dataclasses import replace
from typing import NamedTuple

from pycparser import c_ast

from recover.frontends.c.builder import attributes, layouts, mentions, opaque, parsing
from recover.frontends.c.builder.constants import evaluate
from recover.frontends.c.builder.context import (
    Callee,
    Context,
    File,
    Qualified,
    Unread,
    UnreadError,
)
from recover.frontends.c.builder.parsing import Node
from recover.frontends.c.declarations import declarators, initializers, records
from recover.frontends.c.preprocessing.file_index import declared_names
from recover.frontends.c.preprocessing.source import TAGS, Attribute
from recover.frontends.c.tokens import KEYWORDS
from recover.frontends.c.vectors import memory, variables
from recover.ir import build
from recover.ir.nodes import Array, Const, Declare, Record, Scalar, Storage, Var, Vector, Written

_SPECIFIERS = (KEYWORDS | parsing.BUILT_IN_TYPES) - {
    "break", "case", "continue", "default", "do", "else", "for", "goto", "if", "return", "sizeof",
    "switch", "while",
} | {"typeof", "_Atomic", "_Thread_local", "_Noreturn", "__int128", "_Static_assert"}  # fmt: skip
_WIDEST_ALIGNMENT = 16
"""What `aligned` with no number gives at least."""


class Declarator(NamedTuple):
    node: Node
    tokens: range
    """From its name to the end of its initializer."""
    initializer: range | None
    declaration: range


def is_declaration(cx: Context, tokens: range) -> bool:
    source, at = cx.source, tokens.start
    at = source.attributes_end(at + (source.word(at) == "__extension__"))
    first, second, third, fourth = (source.word(at + k) for k in range(4))
    if first in _SPECIFIERS or (cx.is_type_name(first) and second != ":"):
        return True
    if not first.isidentifier() or first in KEYWORDS or first.startswith("__"):
        return False
    is_pointer = second == "*" and (third in ("*", "restrict") or fourth in ("=", ";", ","))
    return second.isidentifier() or (is_pointer and cx.lookup(first) is None)


def parsed(cx: Context, tokens: range) -> list[Declarator]:
    """Initializers are parsed apart, so that one that is not understood spoils nothing else."""
    source = cx.source
    parts = [source.split(part, "=") for part in source.split(tokens, ",")]
    values = [range(part[1].start, part[-1].stop) if part[1:] else None for part in parts]
    skipped = [range(each.start - 1, each.stop) for each in values if each is not None]
    nodes = parsing.declarators(cx, tokens, skipped)
    if len(nodes) != len(parts) or not all(node.name for node in nodes):
        raise cx.unread(tokens, "this declaration is not understood")
    return [
        Declarator(node, range(declarators.name_position(node), part[-1].stop), value, tokens)
        for node, part, value in zip(nodes, parts, values, strict=True)
    ]


def declare_locally(cx: Context, statement: range) -> None:
    source = cx.source
    tokens = statement[:-1] if source.words[statement[-1]] == ";" else statement
    names = [*declared_names(source, tokens)]
    if source.words[tokens.start] == "_Static_assert":
        return
    if not names and source.words[tokens.start] in TAGS:
        records.tagged_type(cx, tokens.start)
        return
    before, outer = len(cx.out), dict(cx.scope.names)
    try:
        for declarator in parsed(cx, tokens):
            _declare(cx, declarator, statement)
    except UnreadError as problem:
        cx.scope.names = outer
        del cx.out[before:]
        _declare_unread(cx, statement, names, problem)


def _declare_unread(cx: Context, tokens: range, names: list[int], problem: UnreadError) -> None:
    type_ = declarators.foreign(cx, tokens, problem.cause)
    is_typedef = "typedef" in cx.source.words_in(tokens)
    declared = {}
    for at in names:
        name = cx.source.words[at]
        declared[at] = declarators.variable(cx, name, type_, Storage.AUTOMATIC, at)
    sets = [] if is_typedef else [*declared.values()]
    cx.emit(*(Declare(var, var.type, span=var.span, tag=tokens) for var in sets))
    cx.emit(opaque.opaque(cx, tokens, problem, "declaration", sets))
    for at, var in declared.items():
        cx.declare(var.name, type_ if is_typedef else var, at)
    for at in tokens:  # Its tags and enumerators hide the outer ones all the same.
        if cx.source.words[at] in TAGS and cx.source.tagged(at)[1] is not None:
            records.tagged_type(cx, at)


def _declare(cx: Context, declarator: Declarator, statement: range) -> None:
    node, at = declarator.node, declarator.tokens.start
    type_ = _attributed(cx, declarator)
    if isinstance(node, c_ast.Typedef):
        cx.declare(node.name, type_, at)
    elif type_.signature:
        outer = cx.file.context().lookup(node.name)
        own = attributes.callee(cx, node.name, (declarator.declaration,), type_)
        cx.declare(node.name, outer if isinstance(outer, Callee) and not own.problem else own, at)
    elif "extern" in node.storage:
        if (outer := cx.file.context().lookup(node.name)) is None:
            outer = cx.file.scope.names[node.name] = _static(cx, declarator, type_, Storage.GLOBAL)
        cx.declare(node.name, outer, at)
    elif "static" in node.storage:
        assert cx.function
        _static(cx, declarator, type_, Storage.STATIC).owner = cx.function.name
    else:
        _automatic(cx, declarator, type_, statement)


def _attributed(cx: Context, declarator: Declarator) -> Qualified:
    type_ = declarators.declared_type(cx, declarator.node)
    if type_.signature and not isinstance(declarator.node, c_ast.Typedef):
        return type_
    heads = (cx.source.split(part, "=")[0] for part in cx.source.split(declarator.declaration, ","))
    found = [each for head in heads for each in cx.source.attributes(head)]
    if not cx.source.split(declarator.declaration, ",")[1:]:
        type_, found = _as_vector(cx, type_, found, isinstance(declarator.node, c_ast.Typedef))
    for attribute in found:
        attributes.check_on_data(cx, attribute, declarator.node.name)
        if attribute.name == "aligned" and isinstance(declarator.node, c_ast.Typedef):
            if cx.source.split(declarator.declaration, ",")[1:]:
                raise UnreadError("one typedef aligns several types", attribute.tokens)
            type_ = replace(type_, alignment=records.alignment_of(cx, attribute))
    return type_


def _as_vector(
    cx: Context, type_: Qualified, found: list[Attribute], is_typedef: bool
) -> tuple[Qualified, list[Attribute]]:
    """The type with the attributes that make a vector or bear on one, and the other attributes."""
    own, others = type_.type, []
    for each in found:
        if each.name in attributes.VECTORS and isinstance(own, Scalar) and each.arguments:
            own = variables.vector_of(cx, own, each)
        elif each.name == "aligned" and isinstance(own, Vector) and is_typedef:
            own = replace(own, alignment=max(1, records.alignment_of(cx, each)))
        else:
            others.append(each)
    if isinstance(own, Vector):
        early = (each for each in others if each.name == "aligned" and is_typedef)
        if any(records.alignment_of(cx, each) != own.alignment for each in early):
            raise UnreadError("compilers differ on an alignment before vector_size; put it after")
        idle = ("may_alias", "aligned") if is_typedef else ("may_alias",)
        others = [each for each in others if each.name not in idle]
    return replace(type_, type=own), others


def _alignment(cx: Context, declarator: Declarator, type_: Qualified) -> int:
    """An attribute before the first name of a declaration is about all its names."""
    source, whole = cx.source, declarator.declaration
    first = next(declared_names(source, whole), declarator.tokens.start)
    own = next(part for part in source.split(whole, ",") if declarator.tokens.start in part)
    heads = range(whole.start, first), source.split(own, "=")[0]
    asked = (
        records.alignment_of(cx, each) if each.arguments else _WIDEST_ALIGNMENT
        for head in heads
        for each in source.attributes(head)
        if each.name == "aligned"
    )
    element = type_.type
    while isinstance(element, Array) and not isinstance(element, Vector):
        element = element.element
    own_layout = cx.file.layouts.get(element) if isinstance(element, Record) else None
    own_layout = layouts.layout(cx, element) if isinstance(element, Vector) else own_layout
    return max([type_.alignment, own_layout.alignment if own_layout else 0, *asked])


def _automatic(cx: Context, declarator: Declarator, type_: Qualified, statement: range) -> None:
    name, tokens, given = declarator.node.name, declarator.tokens, declarator.initializer
    var = declarators.variable(cx, name, type_, Storage.AUTOMATIC, tokens.start)
    var.alignment = _alignment(cx, declarator, type_)
    inner, span = cx.apart(), cx.source.span(tokens)
    if given is not None and type_.type == declarators.INFERRED:
        found = inner.value(parsing.expression(cx, given))
        var.type = found.type
        variables.register(cx, var, tokens.start)
        memory.assign(inner, var, found, span)
        given = None
    cx.declare(name, var, tokens.start)
    if given is not None:
        with opaque.guarded(inner, given, "initializer", [var]):
            values = initializers.initial_values(inner, var.type, given)
            var.type = initializers.completed(var.type, values)
            initializers.initialize(inner, var, values, span)
            if (
                () in values
                and memory.is_worth_noting(cx, values[()])
                and _is_fixed(cx, var, tokens)
            ):
                memory.note_value(cx, var, values[()])
            is_plain = var.is_const and len(inner.out) == 1 and not cx.is_in_region
            if is_plain and not _needs_storage(cx, name) and _note_constant(cx, var, values):
                return
    cx.emit(Declare(var, var.type, span=var.span, tag=statement))
    if inner.out:
        cx.emit(Written(inner.body, is_verbatim=False, span=span, tag=statement))


def _needs_storage(cx: Context, name: str) -> bool:
    """Whether this function may take the name's address, or jump over an initializer."""
    is_addressed = any(mentions.is_addressed(cx.source, at) for at in mentions.uses(cx, name))
    return is_addressed or _has_jumps(cx)


def _is_fixed(cx: Context, var: Var, tokens: range) -> bool:
    """Whether a local variable holds its first value wherever it is used."""
    return not (mentions.may_change(cx, var.name, tokens.start) or _has_jumps(cx))


def _has_jumps(cx: Context) -> bool:
    words = cx.file.index.source.words_in(cx.function.body) if cx.function else []
    return not {"goto", "switch"}.isdisjoint(words)


def _note_constant(cx: Context, var: Var, values: initializers.Values) -> bool:
    """Have a `const` integer read as its value, under its name."""
    is_fixed = var.is_const and not var.is_volatile and build.is_integer(var.type)
    known = evaluate(values[()]) if is_fixed and () in values else None
    if known is not None:
        cx.file.constants[var] = Const(var.type, known, var.name)
    return known is not None


def _static(cx: Context, declarator: Declarator, type_: Qualified, storage: Storage) -> Var:
    """A variable that outlives the call."""
    node, given = declarator.node, declarator.initializer
    var = declarators.variable(cx, node.name, type_, storage, declarator.tokens.start)
    var.alignment = _alignment(cx, declarator, type_)
    var.is_thread_local = "_Thread_local" in node.storage or mentions.is_listed(
        cx, node.name, "threadprivate"
    )
    var.initial = None if "extern" in node.storage else ()
    cx.declare(node.name, var, declarator.tokens.start)
    if given is not None:
        inner = cx.apart()
        try:
            values = initializers.initial_values(inner, var.type, given)
            if inner.out:
                raise UnreadError("it is not constant")
            if var.is_const and () in values and memory.is_worth_noting(cx, values[()]):
                memory.note_value(cx, var, values[()])
            values = initializers.by_lanes(var.type, values)
        except UnreadError as problem:
            cause = f"the initial value of {var.name} is not read: {problem.cause}"
            var.initial = None
            cx.file.unread[var] = Unread((declarator.tokens,), UnreadError(cause, problem.tokens))
        else:
            var.type, var.initial = initializers.completed(var.type, values), (*values.items(),)
            _note_constant(cx, var, values)
    return var


def resolve(file: File, name: str) -> None:
    """Enter a name of file scope, from all its declarations, wherever these stand."""
    cx, index = file.context(), file.index
    if name in index.tagged:
        records.tagged_type(cx, index.tagged[name])
        return
    declarations = tuple(index.declarations.get(name, ()))
    try:
        found = [d for tokens in declarations for d in parsed(cx, tokens) if d.node.name == name]
        typed = [(declarator, _attributed(cx, declarator)) for declarator in found]
    except UnreadError as problem:
        file.scope.names[name] = Unread(declarations, problem)
        if name in index.type_names:
            file.scope.names[name] = declarators.foreign(cx, declarations[0], problem.cause)
        elif name in index.definitions or attributes.declares_function(cx, name, declarations):
            file.scope.names[name] = Callee(name, declarations, None, problem)
        return
    if not typed or name in file.scope.names:
        return
    declarator, type_ = max(typed, key=lambda pair: _completeness(cx, *pair))
    if isinstance(declarator.node, c_ast.Typedef):
        file.scope.names[name] = type_
    elif type_.signature:
        file.scope.names[name] = attributes.callee(cx, name, declarations, type_)
    else:
        is_static = any("static" in each.node.storage for each in found)
        extents = (each.type for _, each in typed if getattr(each.type, "extent", None))
        type_ = replace(type_, type=next(extents, type_.type))
        _static(cx, declarator, type_, Storage.STATIC if is_static else Storage.GLOBAL)


def _completeness(cx: Context, declarator: Declarator, type_: Qualified) -> tuple[bool, ...]:
    """A definition says more than any other declaration, and a prototype more than none."""
    has_body = cx.source.word(declarator.declaration.stop) == "{"
    has_prototype = bool(type_.signature and type_.signature.parameters is not None)
    is_definition = has_body or declarator.initializer is not None
    return is_definition, has_prototype, "extern" not in declarator.node.storage
