"""Reading knobs, constraints and their steps back from a transform module.

MLIR's generic form prints a negative `smt.int.constant` as unsigned, so these ops are read in their
custom form alone. Stock ops between and after them are passed over here, and left to `edits`.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations, pairwise, zip_longest
from typing import Any

from recover.dialects.directives import Cursor, read_sequence
from recover.dialects.recover_ops import ops as recover_ops
from recover.frontends.mlir.text import sequences_in
from recover.support import limits
from recover.support.errors import InputError, LimitError, Span, Text
from recover.transform.formula import (
    CONNECTIVES,
    SMT_OPERATORS,
    Compound,
    Formula,
    is_condition,
    is_name,
    operator_count,
)
from recover.transform.knobs import Knob, Requirement, declare
from recover.transform.script import Script

_OPS = re.compile(
    r'(?P<generic>"transform\.tune\.knob")|"(?:[^"\\\n]|\\.)*+"|//.*+'
    r"|(?P<knob>(?:%\S++\s*+=\s*+)?transform\.tune\.knob)|(?P<constraint>transform\.smt\.\w++)"
    r"|transform\.param\.constant(?P<steps>)(?=[^\n]*\{recover\.steps)"
)
_START = re.compile(rf'(?P<start>%\S++\s*+=\s*+"{recover_ops.START}")|"(?:[^"\\\n]|\\.)*+"|//.*+')
_BEFORE_START = re.compile(
    r"transform\.(?:named_sequence|readonly|param\.constant|yield|smt\.\w+|tune\.knob)"
    r"|transform\.tune\.alternatives|recover\.(?:steps|written)"
)
_SIGNS = {op: sign for sign, op in SMT_OPERATORS.items()}


def read(text: Text) -> Script:
    """A module that does not list its steps gives knobs and constraints only."""
    knobs: list[Knob] = []
    params: dict[str, str] = {}
    constraints: list[Requirement] = []
    steps: tuple[Any, Span] | None = None
    written: Any = None
    for op in (op for op in _OPS.finditer(text.content) if op.lastgroup):
        span = Span(text, op.start())
        cursor = Cursor(text, op.start() if op["knob"] else op.end(), len(text.content))
        if op["generic"]:
            cause = "knobs are not read in the generic form; print the module with mlir-opt first"
            raise text.error(cause, *op.span())
        if op["knob"]:
            results, knob = cursor.results(), _knob(cursor, span)
            declare(knobs, knob)
            params |= dict.fromkeys(results, knob.name)
        elif op["constraint"]:
            constraints += _requirements(cursor, span, params)
        elif not steps:
            steps = cursor.value(), span
            marks = cursor.value()
            written = marks.get("recover.written") if isinstance(marks, dict) else None
    declared = Script(knobs=(*knobs,), constraints=(*constraints,))
    tunable = _with_steps(declared, *steps) if steps else declared
    if (start := start_of_own_ops(text)) is not None:
        _need_same_ops(text, start, tunable, written if isinstance(written, dict) else {})
    return tunable


def start_of_own_ops(text: Text) -> int | None:
    return next((op.start() for op in _START.finditer(text.content) if op["start"]), None)


def _need_same_ops(text: Text, start: int, tunable: Script, written: dict[str, Any]) -> None:
    """recover's ops must be the stored steps, at the values for which they were `written`.

    A selection may change after that. A module that does not give the values may have any option.
    """
    cause = (
        "the ops were edited, and are no longer the steps that the module stores for its knobs;"
        " export the new script, or delete the knobs and the stored steps to have the ops read"
    )
    if (head := next((a for a, b in sequences_in(text) if a < start < b), None)) is None:
        raise text.error("this op is outside any transform sequence", start)
    cursor = Cursor(text, head, start)
    while cursor.next:
        at, name = cursor.start, cursor.take().strip('"')
        if name.startswith(("transform.", "recover.")) and not _BEFORE_START.fullmatch(name):
            raise text.error(cause, at)
    root, directives = read_sequence(text, head, start)
    script = recover_ops.read_script(root, directives)[1]
    options = {knob.name: knob.options for knob in tunable.knobs}
    for k, (own, stored) in enumerate(zip_longest(script, tunable)):
        for slot in tunable.slots if own and stored and own.kind == stored.kind else ():
            if slot.step == k:
                argument = getattr(own, slot.field)
                values = [written[slot.knob]] if slot.knob in written else options[slot.knob]
                value = next((v for v in values if slot.filled(argument, v) == argument), None)
                if value is None:
                    raise directives[k + 1].error(cause)
                written[slot.knob] = value
                argument = slot.filled(getattr(stored, slot.field), value)
                stored = replace(stored, **{slot.field: argument})
        if own != stored:
            raise directives[min(k + 1, len(script))].error(cause)
    if script.parameters != tunable.parameters:
        raise directives[0].error(cause)


def _knob(cursor: Cursor, span: Span) -> Knob:
    cursor.expect("transform.tune.knob", "<")
    name = cursor.value()
    cursor.expect(">")
    selected = cursor.typed_value() if cursor.accept("=") else None
    cursor.expect(*["from"] * (selected is not None), "options", "=")
    match cursor.value():
        case {"lower_bound": int(low), "upper_bound": int(high), **others} if not others:
            return Knob(str(name), range(low, high + 1), selected, span)
        case list(options) if all(type(option) is int for option in options):
            return Knob(str(name), options, selected, span)
    cause = "options are a list of integers, or {lower_bound = …, upper_bound = …}"
    raise InputError(cause, span.locate())


def _requirements(cursor: Cursor, span: Span, params: dict[str, str]) -> Iterator[Requirement]:
    cursor.expect("(")
    operands, arguments = cursor.operands(), []
    while cursor.take() not in ("{", ""):
        pass
    if cursor.next.startswith("^"):
        cursor.expect(cursor.next, "(")
        arguments = cursor.operands()
        cursor.expect(")", ":")
    if len(operands) != len(arguments) or not set(operands) <= params.keys():
        raise InputError("each operand of a constraint must be a knob", span.locate())
    values: dict[str, Formula] = {a: params[o] for a, o in zip(arguments, operands, strict=True)}
    formula: Formula | None
    while cursor.next not in ("}", "smt.yield"):
        span, results, op = Span(span.text, cursor.start), cursor.results(), cursor.take()
        op += f" {cursor.take()}" if op == "smt.int.cmp" else ""
        if op in ("smt.int.constant", "smt.declare_fun"):
            value = cursor.typed_value()
            formula = (
                value if type(value) is int or (type(value) is str and is_name(value)) else None
            )
        else:
            formula = _formula(op, cursor.operands(), values)
        if formula is None:
            raise InputError("this is no SMT op on integers that recover knows", span.locate())
        if operator_count(formula) > limits.CONSTRAINT_OPERATORS:
            cause = f"a constraint has more operators than the limit, {limits.CONSTRAINT_OPERATORS}"
            raise LimitError(cause, span.locate())
        if op == "smt.assert":
            yield Requirement(formula, span)
        values |= dict.fromkeys(results, formula)


def _formula(op: str, names: list[str], values: dict[str, Formula]) -> Formula | None:
    sign = _SIGNS.get(op)
    if not set(names) <= values.keys() or len(names) > limits.CONSTRAINT_OPERATORS:
        return None
    operands = [values[name] for name in names]
    takes_conditions = op in ("smt.assert", "smt.implies") or sign in CONNECTIVES
    if any(is_condition(operand) != takes_conditions for operand in operands):
        return None
    match op, operands:
        case "smt.assert", [condition]:
            return condition
        case "smt.not", [_]:
            return Compound("not", tuple(operands))
        case "smt.implies", [premise, conclusion]:
            return Compound("or", (Compound("not", (premise,)), conclusion))
        case "smt.eq", [_, _, *_]:
            return _folded("and", [Compound("==", pair) for pair in pairwise(operands)])
        case "smt.distinct", [_, _, *_] if len(operands) < 16:
            return _folded("and", [Compound("!=", pair) for pair in combinations(operands, 2)])
        case _, [_, _, *more] if sign in ("+", "*", "and", "or") or not more:
            return _folded(sign, operands) if sign and sign != "not" else None
    return None


def _folded(sign: str, operands: Sequence[Formula]) -> Formula:
    return reduce(lambda left, right: Compound(sign, (left, right)), operands)


def _with_steps(declared: Script, steps: Any, span: Span) -> Script:
    lines = [str(declared), *map(str, steps if isinstance(steps, list) else [steps])]
    try:
        script = Script.parse("\n".join(lines), span.text.name)
    except InputError as error:
        raise InputError(f"in the steps: {error.cause}", span.locate()) from None
    return replace(declared, steps=script.steps, parameters=script.parameters, slots=script.slots)
