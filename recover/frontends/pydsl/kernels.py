"""Which functions of a file are kernels, and what `compile` is told about each."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from recover.frontends.pydsl.library import ARANGE, TRANSFORM
from recover.frontends.pydsl.namespace import Definitions, Namespace, Scope
from recover.frontends.pydsl.syntax import Source, own_nodes, spelled
from recover.poly.scop.options import ReadOptions
from recover.support.errors import InputError, Location, Text
from recover.support.phrases import listing

_COMPILE, _AUTOTUNE = "pydsl.frontend.compile", "pydsl.autotune.autotune"
_INLINE = "pydsl.func.InlineFunction.generate"
_CONTEXTS = ("builtins.globals", "builtins.locals")


@dataclass(frozen=True, slots=True)
class Function:
    """A definition, the names around it, and the class whose method it is."""

    node: ast.FunctionDef
    names: Namespace
    owner: ast.ClassDef | None

    def decorators(self, origin: str) -> list[ast.Call]:
        """Those that call something whose full name starts so."""
        calls = (d for d in self.node.decorator_list if isinstance(d, ast.Call))
        return [call for call in calls if self.names.origin(call.func).startswith(origin)]


@dataclass(frozen=True, slots=True)
class Compiled:
    """A kernel with its `transform_seq`. `notes` says which sequences are left out."""

    function: Function
    sequence: Function | None
    notes: tuple[str, ...]


def kernels_in(text: Text, options: ReadOptions) -> list[Compiled]:
    """The function that is asked for, or else all that have `arange` loops."""
    file = _File(Source(text))
    found = [function for function in file.functions.values() if _is_kernel(function)]
    if not found:
        cause = f"there is no kernel in it: no function has a loop over {ARANGE.name}"
        raise InputError(f"{cause}, under a name that nothing else binds", Location(text.name))
    chosen = [function for function in found if options.function in (None, "", function.node.name)]
    if not chosen:
        names = listing(dict.fromkeys(function.node.name for function in found))
        cause = f"there is no kernel {options.function}; it has {names}"
        raise InputError(cause, Location(text.name))
    return [file.compiled(function) for function in chosen]


def _is_kernel(function: Function) -> bool:
    ranges = (node.iter for node in own_nodes(function.node) if isinstance(node, ast.For))
    calls = (call for call in ranges if isinstance(call, ast.Call))
    has_loops = any(function.names.origin(call.func) == ARANGE.name for call in calls)
    return has_loops and not function.decorators(_INLINE)


class _File:
    def __init__(self, source: Source) -> None:
        self._source = source
        self.functions: dict[ast.AST, Function] = {}
        self._calls: dict[ast.Call, Namespace] = {}
        """Every call of `compile`."""
        self._subjects: dict[ast.Call, str] = {}
        """The name `f` of each `compile(…)(f)`."""
        self._decorators: set[ast.expr] = set()
        definitions = Definitions(source)
        definitions.of(source.tree)  # An import that hides the kernels is reported as such.
        self._survey(source.tree, Namespace(definitions, (source.tree,)))

    def _survey(self, scope: Scope, names: Namespace) -> None:
        nodes = list(own_nodes(scope))
        inner = [node for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)]
        decorators = {decorator for node in inner for decorator in node.decorator_list}
        self._decorators |= decorators
        for node in (*nodes, *decorators):
            match node:
                case ast.Call(ast.Call() as call, [ast.Name(subject)]):
                    self._subjects[call] = subject
                case ast.Call(function) if names.origin(function) == _COMPILE:
                    self._calls.setdefault(node, names)
        for node in sorted(inner, key=lambda node: node.lineno):
            if isinstance(node, ast.FunctionDef):
                owner = scope if isinstance(scope, ast.ClassDef) else None
                self.functions[node] = Function(node, names, owner)
            self._survey(node, names.within(node))

    def compiled(self, function: Function) -> Compiled:
        unit = function.owner or function.node
        calls = [call for call in self._calls if self._subjects.get(call) == unit.name]
        for decorator in dict.fromkeys((*unit.decorator_list, *function.node.decorator_list)):
            if isinstance(decorator, ast.Call) and decorator in self._calls:
                calls.append(decorator)
            elif decorator not in function.decorators(_AUTOTUNE) + function.decorators(TRANSFORM):
                cause = f"{spelled(decorator)} may change the kernel; use @compile(…) alone"
                raise self._source.error(cause, decorator)
        sequences = {self._sequence(call) for call in calls}
        if len(sequences) > 1:
            cause = f"{unit.name} is compiled with several sequences; keep one call of compile"
            raise self._source.error(cause, max(calls, key=lambda call: call.lineno))
        sequence = next(iter(sequences), None)
        if sequence and sum(isinstance(n, ast.FunctionDef) for n in unit.body) > 1:
            cause = "the sequence could apply to any function in here; compile the kernel alone"
            raise self._source.error(cause, unit)
        return Compiled(function, sequence, tuple(self._left_out(function)))

    def _sequence(self, call: ast.Call) -> Function | None:
        names = self._calls[call]
        settings = {keyword.arg: keyword.value for keyword in call.keywords}
        if None in settings:
            cause = "these settings may hold a transform_seq; write them out"
            raise self._source.error(cause, settings[None])
        for context in (*call.args, *filter(None, [settings.get("context")])):
            if not isinstance(context, ast.Call) or names.origin(context.func) not in _CONTEXTS:
                cause = "this context may give any name another meaning; use globals() or locals()"
                raise self._source.error(cause, context)
        if not (given := settings.get("transform_seq")) or (value := names.value(given)) is None:
            return None
        if not isinstance(value, ast.FunctionDef) or value not in self.functions:
            raise self._source.error("define this sequence as a function of this file", given)
        return Function(value, names, None)  # PyDSL compiles it in the kernel's context.

    def _left_out(self, function: Function) -> Iterator[str]:
        if function.decorators(_AUTOTUNE):
            yield f"the settings that autotune tries on {function.node.name} are not carried out"
            return
        given = {
            keyword.value.id
            for call in self._calls
            if call in self._decorators or call in self._subjects
            for keyword in call.keywords
            if isinstance(keyword.value, ast.Name)
        }
        for other in self.functions.values():
            types = (a.annotation for a in other.node.args.args if a.annotation)
            is_sequence = any(other.names.origin(t) == "pydsl.type.AnyOp" for t in types)
            if is_sequence and other.node.name not in given:
                yield (
                    f"{other.node.name} is not carried out:"
                    f" no kernel has @compile(transform_seq={other.node.name})"
                )
