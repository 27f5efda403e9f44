"""Reading knobs, constraints and their steps back from a transform module.

xDSL knows neither `transform.tune` nor `transform.smt`, and MLIR's generic form prints a negative
`smt.int.constant` as unsigned. So these few ops are read in their custom form, one to a line, as
`export.knobs` and mlir-opt print them.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations, pairwise

from recover.model import limits
from recover.model.errors import InputError, LimitError, Span, Text
from recover.model.formula import (
    CONNECTIVES,
    SMT_OPERATORS,
    Compound,
    Formula,
    is_condition,
    is_name,
    operator_count,
)
from recover.model.knob_syntax import read_tunable
from recover.model.knobs import Knob, Requirement, TunableScript
from recover.model.script import Script

_VALUE = r"%[\w$.#-]+"
_INTEGER = r"(-?[0-9]{1,19})(?:\s*:\s*\w+)?"
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_KNOB = re.compile(
    rf'({_VALUE})\s*=\s*transform\.tune\.knob<"([^"\n]*)">\s*(?:=\s*{_INTEGER}\s+from\s+)?'
    r"options\s*=\s*(\[[^\]]*\]|\{[^}]*\})"
)
_CONSTRAINT = re.compile(
    r"transform\.smt\.constrain_params\s*\(([^)]*)\)[^{]*\{\s*(?:\^\w+\s*\(([^)]*)\)\s*:)?([^}]*)\}"
)
_STEPS = re.compile(rf"transform\.param\.constant\s*\[((?:[\s,]|{_STRING})*)\]\s*\{{recover\.steps")
_OP = re.compile(
    rf"(?:({_VALUE})\s*=\s*)?(smt\.[\w.]+(?: [lg][te]\b)?)([^:]*)(?::\s*!smt\.int\s*)?"
)
_SIGNS = {op: sign for sign, op in SMT_OPERATORS.items()}


def read(text: Text) -> TunableScript:
    """A module that does not list its steps gives knobs and constraints only."""
    code = re.sub(rf"({_STRING})|//.*", lambda m: m[1] or " " * len(m[0]), text.content)
    if generic := re.search(r'"transform\.tune\.knob"', code):
        cause = "knobs are not read in the generic form; print the module with mlir-opt first"
        raise text.error(cause, *generic.span())
    knobs: dict[str, Knob] = {}
    params: dict[str, str] = {}
    constraints: list[Requirement] = []
    for op in re.finditer(r"(?:%\S+\s*=\s*)?transform\.tune\.knob|transform\.smt\.\w+", code):
        span = Span(text, op.start())
        if found := _KNOB.match(code, op.start()):
            knob = _knob(found, span)
            if knobs.setdefault(knob.name, knob) != knob:
                raise knob.error(f"the knob {knob.name} is declared twice")
            if len(knobs) > limits.KNOBS:
                raise LimitError(f"more knobs than the limit, {limits.KNOBS}", span.locate())
            params[found[1]] = knob.name
        elif found := _CONSTRAINT.match(code, op.start()):
            constraints += _requirements(text, found, params)
        else:
            cause = "expected a knob with a list or a range of integers, or a constraint on knobs"
            raise InputError(cause, span.locate())
    tunable = TunableScript(Script(), tuple(knobs.values()), tuple(constraints))
    steps = _STEPS.search(code)
    return tunable if steps is None else _with_steps(tunable, text, steps)


def _knob(found: re.Match[str], span: Span) -> Knob:
    _, name, selected, listed = found.groups()
    entries = [entry.strip() for entry in listed[1:-1].split(",")]
    parts = [re.fullmatch(rf"(?:(\w+)\s*=\s*)?{_INTEGER}", entry) for entry in entries]
    pairs = [(part[1], int(part[2])) for part in parts if part]
    bounds = dict(pairs)
    wanted = {None} if listed[0] == "[" else {"lower_bound", "upper_bound"}
    if len(pairs) < len(entries) or bounds.keys() != wanted:
        cause = "options are a list of integers, or {lower_bound = …, upper_bound = …}"
        raise InputError(cause, span.locate())
    options: Sequence[int] = [value for _, value in pairs]
    if listed[0] == "{":
        options = range(bounds["lower_bound"], bounds["upper_bound"] + 1)
    return Knob(name, options, None if selected is None else int(selected), span)


def _requirements(text: Text, found: re.Match[str], params: dict[str, str]) -> list[Requirement]:
    operands, arguments = (re.findall(_VALUE, found[k] or "") for k in (1, 2))
    if len(operands) != len(arguments) or not set(operands) <= params.keys():
        raise text.error("each operand of a constraint must be a knob", found.start())
    values: dict[str, Formula] = {a: params[o] for a, o in zip(arguments, operands, strict=True)}
    requirements = []
    for line in re.finditer(r"\S.*", found[3]):
        span = Span(text, found.start(3) + line.start())
        op = _OP.fullmatch(line[0])
        if op and op[2] == "smt.yield":
            continue
        formula = _formula(op[2], op[3].strip(), values) if op else None
        if op is None or formula is None:
            raise InputError("this is no SMT op on integers that recover knows", span.locate())
        if operator_count(formula) > limits.CONSTRAINT_OPERATORS:
            cause = f"a constraint has more operators than the limit, {limits.CONSTRAINT_OPERATORS}"
            raise LimitError(cause, span.locate())
        if op[2] == "smt.assert":
            requirements.append(Requirement(formula, span))
        else:
            values[op[1]] = formula
    return requirements


def _formula(op: str, rest: str, values: dict[str, Formula]) -> Formula | None:
    if op == "smt.int.constant":
        return int(rest) if re.fullmatch(r"-?[0-9]{1,20}", rest) else None
    if op == "smt.declare_fun":
        return rest.strip('"') if is_name(rest.strip('"')) else None
    names = [name.strip() for name in rest.split(",")]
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


def _with_steps(declared: TunableScript, text: Text, steps: re.Match[str]) -> TunableScript:
    lines = [str(declared), *(_unescaped(line[1:-1]) for line in re.findall(_STRING, steps[1]))]
    try:
        tunable = read_tunable(Text(text.name, "\n".join(lines)))
    except InputError as error:
        raise text.error(f"in the steps: {error.cause}", steps.start()) from None
    script = Script(tunable.script.steps, tunable.script.parameters)
    return replace(declared, script=script, slots=tunable.slots)


def _unescaped(content: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes.fromhex(escape[1].decode()) if escape[1] else escape[2]

    return re.sub(rb"\\(?:([0-9A-Fa-f]{2})|(.))", byte, content.encode()).decode(errors="replace")
