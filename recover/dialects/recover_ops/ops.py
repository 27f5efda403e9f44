"""The `recover` dialect: an op for each primitive, whose attributes are the primitive's fields."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any

from recover.codegen.mlir.emitter import Emitter, comment
from recover.dialects.directives import Directive
from recover.frontends.mlir.vocabulary import string
from recover.poly.scop.reading import blame
from recover.support.errors import Text
from recover.support.names import is_variable
from recover.transform.script import Script
from recover.transform.steps import PRIMITIVES, Step

DIALECT, VERSION = "recover", 1
START = f"{DIALECT}.start"
_START_FIELDS = {"version": "int", "source": "str", "parameters": "list"}
_START_SUMMARY = "The steps start here, from the schedule `source` in the plain notation."
_BASES = {"int": "integer", "str": "string"}


def op_name(primitive: type[Step]) -> str:
    return f"{DIALECT}.{re.sub(r'(?<=.)(?=[A-Z])', '_', primitive.__name__).lower()}"


_PRIMITIVES = {op_name(primitive): primitive for primitive in PRIMITIVES}


def attributes_of(step: Step) -> dict[str, Any]:
    return {field.name: getattr(step, field.name) for field in fields(step)}


def spelled(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name} = {spelled(item)}' for name, item in value.items())}}}"
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(spelled, value))}]"
    if isinstance(value, str):
        return string(value)
    return str(value) if abs(value) < 2**63 else f"{value} : i{value.bit_length() + 1}"


def irdl() -> str:
    """The dialect's definition, for `mlir-opt --irdl-file`."""
    out = Emitter()
    out.line(comment("The ops of `recover export --ops recover`, for mlir-opt --irdl-file=FILE."))
    with out.block(f"irdl.dialect @{DIALECT} {{"):
        for name, summary, types in _definitions():
            out.line(comment(summary))
            with out.block(f"irdl.operation @{name.partition('.')[2]} {{"):
                out.line("%handle = irdl.is !transform.any_op")
                # A constraint stands for one value, so each attribute needs its own.
                for field, type_ in types.items():
                    out.line(f'%{field} = irdl.base "#builtin.{_BASES.get(type_, "array")}"')
                out.line("irdl.operands(before: %handle)")
                out.line("irdl.results(after: %handle)")
                pairs = ", ".join(f'"{field}" = %{field}' for field in types)
                out.line(f"irdl.attributes {{{pairs}}}")
    return out.text()


def _definitions() -> Iterator[tuple[str, str, dict[str, str]]]:
    yield START, _START_SUMMARY, _START_FIELDS
    for name, primitive in _PRIMITIVES.items():
        summary = (primitive.__doc__ or "").partition("\n")[0]
        yield name, summary, {field.name: str(field.type) for field in fields(primitive)}


def read_script(root: str, directives: Sequence[Directive]) -> tuple[Text, Script]:
    """The schedule that the steps expect, in the plain notation, and the steps."""
    handle = root
    for op in directives:
        if op.operands != [handle] or len(op.results) != 1:
            raise op.error(
                f"each op takes the last one's result, here {handle}, and has one result"
            )
        handle = op.results[0]
    start, *others = directives
    if start.name != START:
        raise start.error(f"the sequence must begin with {START}")
    version, source, parameters = _arguments(start, list(_START_FIELDS))
    if version != VERSION:
        raise start.error(f"these ops are of version {version}, and this recover reads {VERSION}")
    names = parameters if isinstance(parameters, list) else [None]
    if not isinstance(source, str) or not all(is_variable(str(n)) for n in names):
        raise start.error("'source' must be a string, and 'parameters' a list of names")
    steps = [_step(op) for op in others]
    script = Script(steps, tuple(map(str, names)), _spans=tuple(op.span for op in others))
    return Text(f"the source of {START}", source), script


def _step(op: Directive) -> Step:
    if op.name not in _PRIMITIVES:
        raise op.error(f"{op.name} is not an op of the {DIALECT} dialect")
    primitive = _PRIMITIVES[op.name]
    with blame(op.span):
        return primitive(*_arguments(op, [field.name for field in fields(primitive)]))


def _arguments(op: Directive, names: list[str]) -> list[Any]:
    if set(op.attributes) != set(names):
        raise op.error(f"{op.name} has the attributes {', '.join(names)}")
    return [op.attributes[name] for name in names]
