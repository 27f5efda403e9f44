"""The calls of a `transform_seq` function as the ops that PyDSL makes of them."""

import ast
from typing import Any, NamedTuple

from recover.dialects.directives import Directive
from recover.dialects.polymorphous.validator import MATCH, PREFIX
from recover.frontends.pydsl.kernels import Function
from recover.frontends.pydsl.library import TRANSFORM
from recover.frontends.pydsl.syntax import arguments_of, spelled
from recover.support import limits
from recover.support.errors import InputError

ROOT = "%root"
_Handles = tuple[str, ...]
_HANDLE, _COUNT = "%", "retlen"


class _Macro(NamedTuple):
    """Each of the `parameters` is a handle, the number of results, or the attribute so named."""

    parameters: dict[str, str]
    results: int = 1
    optional: int = 0


_MACROS = {
    "match_tag": _Macro({"target": _HANDLE, "attr_name": "tag"}),
    "fuse": _Macro({"target1": _HANDLE, "target2": _HANDLE, "depth": "at"}),
    "fuse_into": _Macro({"loop": _HANDLE, "target": _HANDLE}),
    "distribute": _Macro({"target": _HANDLE, "retlen": _COUNT}),
    "tile": _Macro({"target": _HANDLE, "tile_sizes": "tile_sizes", "retlen": _COUNT}),
    "reorder": _Macro({"first_loop": _HANDLE, "second_loop": _HANDLE}, results=2),
    "skew": _Macro({"outer": _HANDLE, "inner": _HANDLE, "amount": "by"}, results=2),
    "blockreorder": _Macro({"permutation": "permutation", "retlen": _COUNT}),
    "parallel": _Macro({"target": _HANDLE, "force": "force"}, optional=1),
    "unroll": _Macro({"target": _HANDLE, "factor": "factor"}),
    "vectorize": _Macro({"target": _HANDLE}),
    "distributed_parallel": _Macro({"target": _HANDLE, "nproc": "nproc"}, optional=1),
}
_OPS = {"match_tag": MATCH, "blockreorder": f"{PREFIX}block_reorder"}


def directives_of(sequence: Function) -> list[Directive]:
    """In the order in which Python evaluates the calls. The sequence's argument is `ROOT`."""
    return _Sequence(sequence).directives


class _Sequence:
    def __init__(self, function: Function) -> None:
        node = function.node
        self._names, self._source = function.names.within_kernel(node), function.names.source
        self.directives: list[Directive] = []
        if len(node.args.args) != 1 or node.decorator_list:
            raise self._source.error("a sequence has one argument, and no decorator", node)
        self._handles: dict[str, _Handles] = {node.args.args[0].arg: (ROOT,)}
        for statement in node.body:
            with self._source.at(statement):
                self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case ast.Expr(call):
                self._results(call)
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                ast.Name(name), _, ast.expr() as value
            ):
                self._handles[name] = self._results(value)
            case ast.Assign([ast.Tuple(targets)], value):
                names = [target.id for target in targets if isinstance(target, ast.Name)]
                if not len(names) == len(targets) == len(results := self._results(value)):
                    raise InputError("give one name to each result of this call")
                self._handles |= {name: (r,) for name, r in zip(names, results, strict=True)}
            case _:
                raise InputError(
                    f"{spelled(node)} is not read in a sequence; write its calls one after another"
                )

    def _results(self, node: ast.expr) -> _Handles:
        with self._source.at(node):
            match node:
                case ast.Name(name) if name in self._handles:
                    return self._handles[name]
                case ast.Call(function):
                    origin = self._names.origin(function)
                    name = origin.removeprefix(TRANSFORM) if origin.startswith(TRANSFORM) else ""
                    return self._picked(node) if name == "get_loop" else self._op(name, node)
            raise InputError(f"{spelled(node)} is not a handle; get one from match_tag")

    def _handle(self, node: ast.expr) -> str:
        if len(results := self._results(node)) != 1:
            raise self._source.error(f"this has {len(results)} loops; pick one with get_loop", node)
        return results[0]

    def _constant(self, node: ast.expr) -> Any:
        return list(value) if isinstance(value := self._names.value(node), tuple) else value

    def _picked(self, call: ast.Call) -> _Handles:
        given = arguments_of(call, ("target", "index"))
        results, index = self._results(given["target"]), self._constant(given["index"])
        if not isinstance(index, int) or not -len(results) <= index < len(results):
            raise InputError(f"get_loop needs an index below {len(results)} here")
        return (results[index],)

    def _op(self, name: str, call: ast.Call) -> _Handles:
        if name not in _MACROS:
            raise InputError(
                f"{spelled(call.func)} is not carried out; recover runs these of pydsl.transform:"
                f" {', '.join([*_MACROS, 'get_loop'])}"
            )
        roles, count, optional = _MACROS[name]
        op = Directive(_OPS.get(name, PREFIX + name), self._source.span(call.func), [])
        if name == "blockreorder":  # Any number of loops follow the other arguments.
            op.operands += map(self._handle, call.args[len(roles) :])
            call = ast.Call(call.func, call.args[: len(roles)], call.keywords)
        required = [*roles][: len(roles) - optional]
        given = arguments_of(call, required, [*roles][len(required) :])
        handles = {key: self._handle(node) for key, node in given.items() if roles[key] == _HANDLE}
        op.operands += (handles[key] for key in roles if key in handles)
        op.attributes = {roles[k]: self._constant(n) for k, n in given.items() if k not in handles}
        count = op.attributes.pop(_COUNT, count)
        if type(count) is not int or not 0 <= count <= limits.STATEMENTS:
            raise InputError(f"{_COUNT} is the number of loops that this call gives")
        if name == "fuse_into":  # The op takes the loop last.
            op.operands.reverse()
        if name == "match_tag":
            if not isinstance(tag := op.attributes.pop("tag"), str):
                raise InputError("a tag is a name in quotes")
            op.attributes["attributes"] = {tag: True}
        op.results = [f"%{len(self.directives)}#{k}" for k in range(count)]
        self.directives.append(op)
        return tuple(op.results)
