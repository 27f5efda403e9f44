"""MLIR text as a tree of plain ops: `mlir-opt` prints the generic syntax, and xDSL parses it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from recover.model.errors import InputError, Location, Span, Text
from recover.model.row import Row
from recover.model.size import within_limits
from recover.system import tools
from recover.system.llvm import find_tool

if TYPE_CHECKING:
    from xdsl.ir import Attribute, Operation, SSAValue
    from xdsl.ir.affine import AffineExpr

_FLAGS = (
    "--allow-unregistered-dialect", "--mlir-print-op-generic", "--mlir-print-debuginfo",
    "--mlir-print-local-scope",
)  # fmt: skip
_DIAGNOSTIC = re.compile(r"^<stdin>:(\d+):(\d+): error: (.*)", re.MULTILINE)
# xDSL gives up on the whole file at such a map, so it is made an error of the op that uses it.
_SEMI_AFFINE = re.compile(
    r"affine_(?:map|set)<(?=(?:->|>=|[^>\n])*?(?:\*|mod|floordiv|ceildiv) [(-]*[ds]\d)"
    r"(?:->|>=|[^>\n])*+>"
)
_GLOBAL = re.compile(r'"memref\.global".*?initial_value = (.*), sym_name = "(.*?)"')
_RESULT_NAME = re.compile(r"%([\w$.-]+)\s*=\s*$")
_ARGUMENT_NAME = re.compile(r"%([\w$.-]+)")


@dataclass(frozen=True, slots=True)
class AffineMap:
    """Rows whose iterators are the dimensions and then the symbols, as the operands come.

    For an integer set they are `>= 0`, or `= 0` where `equalities` says so.
    """

    dimensions: int
    symbols: int
    rows: tuple[Row, ...]
    equalities: tuple[bool, ...] = ()


@dataclass(eq=False, slots=True)
class Value:
    """An op's result or a block's argument. `name` is the file's own, where that can be told."""

    type: str
    name: str
    op: Op | None = None


@dataclass(eq=False, slots=True)
class Block:
    arguments: list[Value]
    ops: list[Op]


@dataclass(eq=False, slots=True)
class Op:
    """`tags` are the attributes that are not the op's own; an unreadable one is None."""

    name: str
    span: Span
    operands: list[Value]
    properties: dict[str, Any]
    tags: dict[str, Any]
    results: list[Value] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    verbatim: dict[str, Any] = field(default_factory=dict)
    """As text: a function's attributes, or under `value` the first value of a global."""

    def walk(self) -> Iterator[Op]:
        yield self
        for block in self.blocks:
            for op in block.ops:
                yield from op.walk()

    def error(self, cause: str) -> InputError:
        return InputError(cause, self.span.locate())


def parse(text: Text, content: str) -> Op:
    """The module that `content` holds. It has the lines and columns of `text`."""
    try:
        from xdsl.context import Context
        from xdsl.dialects.builtin import Builtin
        from xdsl.parser import Parser
        from xdsl.utils.exceptions import DiagnosticException, ParseError
    except ImportError:
        cause = "reading MLIR needs xDSL: pip install 'schedule-recover[mlir]'"
        raise InputError(cause, Location(text.name)) from None
    context = Context(allow_unregistered=True)
    context.load_dialect(Builtin)
    converter = _Converter(text)
    generic = _generic(converter, content)
    resources = "".join(content.partition("{-#")[2].split())
    for value, name in _GLOBAL.findall(generic):
        converter.first_values[name] = value + resources * ("dense_resource" in value)
    try:
        return converter.op(Parser(context, generic).parse_module())
    except (ParseError, DiagnosticException, NotImplementedError, RecursionError) as error:
        reason = (str(error).strip().splitlines() or [""])[-1].strip()
        raise InputError(f"xDSL cannot read it: {reason}", Location(text.name)) from None


def _generic(converter: _Converter, content: str) -> str:
    finished = tools.run([find_tool("mlir-opt"), *_FLAGS], "mlir-opt", stdin=content, check=False)
    if not finished.status:
        return _SEMI_AFFINE.sub("unit", finished.out)
    if found := _DIAGNOSTIC.search(finished.err):
        raise converter.text.error(found[3], converter.offset(int(found[1]), int(found[2])))
    raise InputError(
        f"mlir-opt refuses it{tools.quoted(finished.err)}", Location(converter.text.name)
    )


class _Converter:
    def __init__(self, text: Text) -> None:
        self.text = text
        self._lines = [0, *(found.end() for found in re.finditer("\n", text.content))]
        self.first_values: dict[str, str] = {}
        self._values: dict[SSAValue, Value] = {}

    def offset(self, line: int, column: int) -> int:
        start = self._lines[min(max(line, 1), len(self._lines)) - 1]
        return min(start + max(column, 1) - 1, len(self.text.content))

    def _place(self, location: Any) -> int | None:
        if getattr(getattr(location, "filename", None), "data", None) != "<stdin>":
            return None
        return self.offset(location.line.data, location.column.data)

    def op(self, op: Operation) -> Op:
        tags = {name: _plain(attribute) for name, attribute in op.attributes.items()}
        place = self._place(op.location)
        result = Op(
            tags.pop("op_name__", op.name),
            Span(self.text, place or 0),
            [self._values.get(v) or Value(str(v.type), "") for v in op.operands],
            {name: _plain(attribute) for name, attribute in op.properties.items()},
            tags,
        )
        if result.name == "memref.get_global":
            result.verbatim["value"] = self.first_values.get(result.properties["name"], "")
        elif result.name == "func.func":
            result.verbatim = {name: str(op.attributes[name]) for name in tags}
            for name in op.properties.keys() & {"arg_attrs", "res_attrs"}:
                result.verbatim[name] = [*map(str, getattr(op.properties[name], "data", ()))]
        for region in op.regions:
            blocks = [
                Block([self._argument(a) for a in block.args], [self.op(o) for o in block.ops])
                for block in region.blocks
            ]
            result.blocks += blocks or [Block([], [])]
        named = place and _RESULT_NAME.search(self.text.content[max(place - 200, 0) : place])
        for value in op.results:
            self._values[value] = Value(str(value.type), named[1] if named else "", result)
            result.results.append(self._values[value])
        return result

    def _argument(self, argument: Any) -> Value:
        place = self._place(argument.location)
        named = place and _ARGUMENT_NAME.match(self.text.content, place)
        name = named[1] if named else argument.name_hint or ""
        self._values[argument] = Value(str(argument.type), name)
        return self._values[argument]


def _plain(attribute: Attribute) -> Any:
    from xdsl.dialects import builtin

    match attribute:
        case builtin.IntegerAttr() | builtin.FloatAttr():
            return attribute.value.data
        case builtin.StringAttr():
            return attribute.data
        case builtin.UnitAttr():
            return True
        case builtin.ArrayAttr():
            return [_plain(item) for item in attribute.data]
        case builtin.DenseArrayBase():
            return list(attribute.get_values())
        case builtin.DenseIntOrFPElementsAttr() if len(attribute) <= 64:
            return list(attribute.get_values())
        case builtin.SymbolRefAttr():
            return attribute.root_reference.data
        case builtin.AffineMapAttr(data=map_):
            return _map(map_.num_dims, map_.num_symbols, list(map_.results), ())
        case builtin.AffineSetAttr(data=set_):
            kinds = [constraint.kind.value for constraint in set_.constraints]
            sides = [
                c.rhs - c.lhs if c.kind.value == "<=" else c.lhs - c.rhs for c in set_.constraints
            ]
            return _map(set_.num_dims, set_.num_symbols, sides, tuple(k == "==" for k in kinds))
    return None


def _map(
    dimensions: int, symbols: int, results: list[AffineExpr], equalities: tuple[bool, ...]
) -> AffineMap | None:
    try:
        rows = tuple(within_limits(_row(result, dimensions)) for result in results)
    except InputError:
        return None
    return AffineMap(dimensions, symbols, rows, equalities)


def _row(expression: Any, dimensions: int) -> Row:
    from xdsl.ir import affine

    match expression:
        case affine.AffineConstantExpr():
            return Row.number(expression.value)
        case affine.AffineDimExpr():
            return Row.atom(expression.position)
        case affine.AffineSymExpr():
            return Row.atom(dimensions + expression.position)
    left, right = _row(expression.lhs, dimensions), _row(expression.rhs, dimensions)
    kind, number = expression.kind.name, right.constant
    if kind == "Add":
        return left + right
    if kind == "Mul" and (left.is_number or right.is_number):
        return right * left.constant if left.is_number else left * number
    if kind == "Mul" or not right.is_number or number <= 0:
        raise InputError("not affine")
    if kind == "Mod":
        return within_limits(left % number)
    return within_limits((left if kind == "FloorDiv" else left + (number - 1)).floor(number))
