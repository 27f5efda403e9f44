"""From a C file to the IR. Each function is lowered when it is first asked for."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from pycparser import c_ast

from recover.frontends.c import expressions, hints, statements
from recover.frontends.c.builder import attributes, opaque
from recover.frontends.c.builder.context import Context, File, Grammar, Meaning, Scope, UnreadError
from recover.frontends.c.declarations import declarators, records, symbols
from recover.frontends.c.languages import refuse_other_languages
from recover.frontends.c.preprocessing.file_index import Definition, FileIndex, declared_names
from recover.frontends.c.preprocessing.macro_names import name_numbers
from recover.frontends.c.preprocessing.preprocessor import (
    OPENMP,
    SCOP,
    Token,
    Unit,
    hidden_pragmas,
    preprocess,
)
from recover.frontends.c.preprocessing.source import Attribute, Source
from recover.frontends.c.vectors import passing, variables
from recover.ir import walk
from recover.ir.nodes import VOID, Constructor, Function, Module, Region, Splitting, Var
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError, LimitError, Location, Text

_ASSERTING = ("__assert", "__builtin_assume", "__builtin_unreachable")
_WITHOUT_CALL = ("constructor", "destructor")
_CHANGES_TYPES = re.compile(r"-f(?:short-enums|pack-struct.*|single-precision-constant)|-mms-bit.*")
_GRAMMAR = Grammar(
    resolve=symbols.resolve,
    tagged_type=records.tagged_type,
    operand=expressions.operand,
    value=expressions.value,
    block_value=statements.block_value,
    statement=statements.statement,
)


@dataclass(frozen=True, eq=False)
class CModule(Module):
    """A statement's `tag` is the range of its tokens, and a function's is its `Definition`."""

    file: File
    options: ReadOptions
    unnamed_macros: frozenset[str]
    """The numeric macros whose numbers do not carry their names."""

    @cached_property
    def marked(self) -> list[str]:
        """The functions with a `#pragma scop`. Regions outside all count as one with no name."""
        index, words_in = self.file.index, self.source.words_in
        names = [name for name, each in index.definitions.items() if SCOP in words_in(each.body)]
        return ["", *names] if index.bare_regions else names

    @cached_property
    def hidden_pragmas(self) -> list[Token]:
        return hidden_pragmas(self.unit, self.options)

    @property
    def source(self) -> Source:
        return self.file.index.source

    @property
    def unit(self) -> Unit:
        return self.source.unit

    @property
    def dropped(self) -> Mapping[int, list[str]]:
        """Notes on the harmless pragmas and clauses of lowered functions, by the next token."""
        return self.file.dropped

    @property
    def constructors(self) -> list[Constructor]:
        source, index = self.source, self.file.index
        if {word.strip("_") for word in source.words}.isdisjoint(_WITHOUT_CALL):
            return []
        owners = {
            each.tokens: name
            for name in self.own
            for tokens in index.declarations.get(name, ())
            if len([*declared_names(source, tokens)]) == 1
            for each in _constructor_attributes(source, [tokens])
            if all(map(str.isdigit, source.words_in(each.arguments)))
        }
        order = [*index.definitions, ""]
        found = (
            Constructor(
                owners.get(each.tokens, ""),
                " ".join([each.name, *source.words_in(each.arguments)]),
                source.span(each.tokens),
            )
            for each in _constructor_attributes(source, [range(len(source.words))])
        )
        return sorted(found, key=lambda each: order.index(each.name))

    def meaning(self, name: str, position: int) -> Meaning | None:
        """What a name stands for at a token, outside all functions or in one that is lowered."""
        found = (m for n, scope, m in reversed(self.file.locals) if n == name and position in scope)
        return next(found, None) or self.file.context().lookup(name)


def lower(text: Text, options: ReadOptions) -> CModule:
    unit, options = _preprocessed(text, options)
    refuse_other_languages(text, (t.text for at, t in enumerate(unit.tokens) if unit.is_users(at)))
    predefined = {name: macro.body for name, macro in unit.macros_at(0).items()}
    if {predefined.get(f"__SIZEOF_{name}__", "8") for name in ("LONG", "POINTER")} != {"8"}:
        cause = "the C compiler's long and pointers do not have 64 bits; use one for which they do"
        raise InputError(cause, Location(text.name))
    if flag := next(filter(_CHANGES_TYPES.fullmatch, options.cflags), None):
        raise InputError(f"{flag} changes the types of C, which recover does not follow")
    try:
        index = FileIndex(Source(unit))
    except RecursionError:
        raise _too_deep(text) from None
    unnamed = name_numbers(index, options)
    file = File(index, predefined, _GRAMMAR, Scope(None, len(unit.tokens)))
    file.functions = functions = _Functions(file, options)
    own = (
        name for name, d in functions.definitions.items() if not name or unit.is_users(d.head.stop)
    )
    return CModule("c", text, functions, tuple(own), file, options, unnamed)


def _preprocessed(text: Text, options: ReadOptions) -> tuple[Unit, ReadOptions]:
    """A file that demands OpenMP by `#error` is read with it."""
    try:
        return preprocess(text, options), options
    except InputError as error:
        refuse_other_languages(text)
        if options.cflags or "_OPENMP" not in text.content:
            raise
        threaded = replace(options, defines=(*options.defines, OPENMP))
        try:
            return preprocess(text, threaded), threaded
        except InputError:
            raise error from None


def _too_deep(text: Text) -> LimitError:
    return LimitError("its C nests too deeply to be read", Location(text.name))


class _Functions(Mapping[str, Function]):
    def __init__(self, file: File, options: ReadOptions) -> None:
        self._file, self._options = file, options
        self._lowered: dict[str, Function] = {}
        self.definitions = dict(file.index.definitions)
        if bare := file.index.bare_regions:
            self.definitions[""] = Definition("", range(0), range(bare[0].start, bare[-1].stop))

    def __getitem__(self, name: str) -> Function:
        if name not in self._lowered:
            self._file.open_functions.add(name)
            try:
                self._lowered[name] = self._settled(self.definitions[name])
            except RecursionError:
                raise _too_deep(self._file.index.source.unit.text) from None
            finally:
                self._file.open_functions.remove(name)
        return self._lowered[name]

    def _settled(self, definition: Definition) -> Function:
        """Lower it until the lanes of its vectors are decided. Each changes at most twice."""
        while True:
            self._file.outdated.discard(definition.name)
            function = _function(self._file, definition, self._options)
            if definition.name not in self._file.outdated:
                return function

    def __contains__(self, name: object) -> bool:
        return name in self.definitions

    def __iter__(self) -> Iterator[str]:
        return iter(self.definitions)

    def __len__(self) -> int:
        return len(self.definitions)


def _function(file: File, definition: Definition, options: ReadOptions) -> Function:
    name, head, body = definition
    tokens = range(head.start, body.stop + 1) if name else body
    cx = replace(file.context().nested(tokens.stop), function=definition)
    source, declarations = cx.source, file.index.declarations.get(name, [])
    arguments: tuple[Var, ...] = ()
    for flag in options.cflags:
        attributes.allow_arithmetic(cx, re.sub("^-f?", "", flag), "the compiler's flags", None)
    try:
        if name:
            arguments = _signature(cx, definition)
            _body(cx, body)
        else:
            for region in file.index.bare_regions:
                statements.statement(cx, region)
    except UnreadError as problem:
        cx = replace(file.context(), function=definition, licences=cx.licences)
        whole = opaque.opaque(cx, tokens, problem)
        is_region = isinstance(whole, Region)
        cx.emit(
            whole if is_region else Region((whole,), Splitting.NESTS, span=whole.span, tag=body)
        )
    variables.review(cx, cx.body)
    markers = [*hints.around_function(cx, tokens)]
    is_static = any("static" in _specifiers(source, each) for each in declarations)
    return Function(
        name,
        arguments,
        (cx.result,) if cx.result and cx.result not in arguments else (),
        (*markers, *cx.out),
        is_exported=not is_static or bool(_constructor_attributes(source, declarations)),
        licences=tuple(cx.licences.values()),
        span=source.span(head or body),
        tag=definition,
    )


def _constructor_attributes(source: Source, parts: Iterable[range]) -> list[Attribute]:
    return [a for tokens in parts for a in source.attributes(tokens) if a.name in _WITHOUT_CALL]


def _specifiers(source: Source, declaration: range) -> list[str]:
    return [source.words[at] for at in source.outermost(declaration)]


def _signature(cx: Context, definition: Definition) -> tuple[Var, ...]:
    """Declare the arguments and the result."""
    name, head, body = definition
    if ";" in cx.source.words_in(head):
        raise cx.unread(head, "a definition in the old style is not read; give it a prototype")
    node = symbols.parsed(cx, head)[0].node.type
    if not isinstance(node, c_ast.FuncDecl):
        raise cx.unread(head, "this is not the head of a function")
    declarations = cx.file.index.declarations[name]
    if unknown := attributes.unknown_on_definition(cx, name, declarations):
        cause = f"the attribute {unknown.name} is not known, and may bear on the results; remove it"
        cx.emit(opaque.marker(cx, cause, cx.source.span(unknown.tokens), [*declarations, body]))
    words = " ".join(word for each in declarations for word in cx.source.words_in(each))
    if "_Noreturn" in words.split():
        cx.allow(f"{name} keeps the promise of its attribute noreturn", cx.source.span(head))
    for promise in re.findall(r"(\w+) \[ (?:\w+ )*?static ([^]]*) ]", words):
        cx.allow("{} has at least {} elements".format(*promise), cx.source.span(head))
    result = declarators.declared_type(cx.file.context(), node.type).type
    cx.result = None if result == VOID else Var("result", result)
    return passing.entered(cx, [*declarators.parameters(cx, node)])


def _body(cx: Context, body: range) -> None:
    """With no pragma, the region is the body less its opening and its last `return`."""
    source = cx.source
    if SCOP in source.words_in(body):
        statements.sequence(cx, body)
        return
    parts = [*source.statements(body)]
    while parts and _is_opening(cx, parts[0]):
        statements.statement(cx, parts.pop(0))
    ending = [parts.pop()] if parts and source.words[parts[-1].start] == "return" else []
    inner = replace(cx, out=[], is_in_region=True)
    for part in parts:
        statements.statement(inner, part)
    if walk.has_loops(inner.body) or walk.callees(inner.body):
        tokens = range(parts[0].start, parts[-1].stop)
        cx.emit(Region(inner.body, Splitting.NESTS, span=source.span(tokens), tag=tokens))
    else:
        cx.emit(*inner.out)
    statements.sequence(cx, ending[0] if ending else range(body.stop, body.stop))


def _is_opening(cx: Context, tokens: range) -> bool:
    """Whether a statement is a declaration, an assertion or an early `return`."""
    if symbols.is_declaration(cx, tokens):
        return True
    words = cx.source.words_in(tokens)
    leaves = words[0] == "if" and "return" in words
    asserts = any(word.startswith(_ASSERTING) for word in words)
    return (leaves or asserts) and not cx.source.has_loop(tokens)
