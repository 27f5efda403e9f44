"""The loops that run a schedule: isl's AST, as plain values that any writer can print.

In every row here, the iterator at position k is the variable of the enclosing loop at level k,
whose value is that of the statements' row `alpha[k]`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import reduce

import islpy as isl

from recover.model.domain import EVERYWHERE, Constraint, Domain
from recover.model.errors import InputError
from recover.model.marks import Mark
from recover.model.row import Row
from recover.model.schedule import Loop, Path, Schedule, Statement
from recover.model.workspace import Workspace, model_name


@dataclass(frozen=True, slots=True)
class Apply:
    """What a row cannot say. Whatever is quasi-affine is a `Row`.

    `min`, `max`, `and` and `or` have two operands or more, `select` a condition and two values,
    and `==`, `<=`, `<`, `>=`, `>` two. `+`, `-`, `*`, `floor` and `mod` have two as well, and occur
    only around a `min`, `max` or `select`; the last two divide by a positive number.
    """

    operator: str
    operands: tuple[Value, ...]


Value = Row | Apply


@dataclass(frozen=True, slots=True)
class Instance:
    """Run a statement, or a piece of one, with these values of its iterators."""

    statement: Statement
    iterators: tuple[Value, ...]


@dataclass(frozen=True, slots=True)
class For:
    """A loop from `lower` to `upper`, both included, that stands for the loop at `path`.

    isl may cut one loop of the schedule into several, and leaves out most that run once.
    """

    path: Path
    lower: Value
    upper: Value
    step: int
    body: tuple[Node, ...]

    @property
    def level(self) -> int:
        return len(self.path) - 1

    @property
    def marks(self) -> list[Mark]:
        first = next(node for node in walk(self.body) if isinstance(node, Instance))
        return first.statement.marks_at(self.level)

    @property
    def statements(self) -> tuple[Statement, ...]:
        """Those that run in this loop, each once."""
        found = (node.statement for node in walk(self.body) if isinstance(node, Instance))
        return tuple({statement.name: statement for statement in found}.values())


@dataclass(frozen=True, slots=True)
class If:
    condition: Value
    body: tuple[Node, ...]
    otherwise: tuple[Node, ...] = ()


Node = For | If | Instance


def walk(nodes: Iterable[Node]) -> Iterator[Node]:
    """Every node in textual order, a parent before its children."""
    for node in nodes:
        yield node
        if not isinstance(node, Instance):
            yield from walk(node.body)
        if isinstance(node, If):
            yield from walk(node.otherwise)


def generate(schedule: Schedule, context: Domain = EVERYWHERE) -> tuple[Node, ...]:
    """Loops that run every instance in the schedule's order, for parameters within `context`."""
    used = [atom for atom in context.atoms() if isinstance(atom, str)]
    workspace = Workspace(tuple(dict.fromkeys((*schedule.parameters, *used))))
    workspace.context.set_ast_build_scale_strides(0)
    workspace.context.set_ast_build_detect_min_max(1)
    labels = {statement.name: f"S{k}" for k, statement in enumerate(schedule.statements)}
    with workspace.query("which loops run the schedule"):
        known = workspace.set("", (), context).params()
        tree = _TreeBuilder(workspace, labels, known).sequence(schedule.tree())
        build = isl.AstBuild.from_context(known).set_iterators(_variables(workspace, schedule))
        statements = {labels[s.name]: s for s in schedule.statements}
        return tuple(_nodes(build.node_from_schedule(tree), statements))


def _variables(workspace: Workspace, schedule: Schedule) -> isl.IdList:
    """Each loop variable is named by its level, which no parameter can be."""
    depth = max(statement.depth for statement in schedule.statements)
    variables = isl.IdList.alloc(workspace.context, depth)
    for level in range(depth):
        variables = variables.add(isl.Id(str(level), context=workspace.context))
    return variables


@dataclass(frozen=True, slots=True)
class _TreeBuilder:
    """Makes the isl schedule tree that has one band for each loop."""

    workspace: Workspace
    labels: dict[str, str]
    context: isl.Set

    def sequence(self, loop: Loop) -> isl.Schedule:
        parts = [self.band(c) if isinstance(c, Loop) else self.leaf(c) for c in loop.children]
        while len(parts) > 1:  # Joining in pairs keeps a long sequence from being quadratic.
            parts = [
                reduce(isl.Schedule.sequence, parts[k : k + 2]) for k in range(0, len(parts), 2)
            ]
        return parts[0]

    def band(self, loop: Loop) -> isl.Schedule:
        rows = [
            self.workspace.map(self.labels[s.name], s.iterators, [s.alpha[loop.level]])
            for s in loop.statements
        ]
        dates = reduce(isl.UnionMap.union, (row.to_union_map() for row in rows))
        return self.sequence(loop).insert_partial_schedule(dates.as_multi_union_pw_aff())

    def leaf(self, statement: Statement) -> isl.Schedule:
        label = self.labels[statement.name]
        points = self.workspace.set(label, statement.iterators, statement.instances)
        if not points.intersect_params(self.context).is_bounded():
            lack = "no domain" if statement.domain is None else "an unbounded domain"
            raise InputError(f"cannot generate loops for {statement.whole}, which has {lack}")
        return isl.Schedule.from_domain(points.coalesce().to_union_set())


def _kind(member: object) -> str:
    """The name of a member of one of islpy's enumerations, which its stubs take for integers."""
    assert isinstance(member, Enum)
    return member.name.removesuffix("_")


def _nodes(node: isl.AstNode, statements: dict[str, Statement]) -> Iterator[Node]:
    kind = _kind(node.get_type())
    if kind == "block":
        children = node.block_get_children()
        for k in range(children.n_ast_node()):
            yield from _nodes(children.get_at(k), statements)
    elif kind == "for":
        yield _loop(node, tuple(_nodes(node.for_get_body(), statements)))
    elif kind == "if":
        body = tuple(_nodes(node.if_get_then_node(), statements))
        rest = _nodes(node.if_get_else_node(), statements) if node.if_has_else_node() else ()
        yield If(_value(node.if_get_cond()), body, tuple(rest))
    else:
        label, *iterators = _operands(node.user_get_expr())
        yield Instance(statements[label.get_id().get_name()], tuple(map(_value, iterators)))


def _loop(node: isl.AstNode, body: tuple[Node, ...]) -> For:
    level = int(node.for_get_iterator().get_id().get_name())
    first = next(inner for inner in walk(body) if isinstance(inner, Instance))
    path = first.statement.beta[: level + 1]
    lower = _value(node.for_get_init())
    if node.for_is_degenerate():
        return For(path, lower, lower, 1, body)
    condition = node.for_get_cond()
    upper = _value(condition.get_op_arg(1))
    if _kind(condition.get_op_type()) == "lt":
        upper = combine("-", [upper, Row.number(1)])
    return For(path, lower, upper, node.for_get_inc().get_val().to_python(), body)


_OPERATORS = {
    "and": "and", "and_then": "and", "or": "or", "or_else": "or", "max": "max", "min": "min",
    "add": "+", "sub": "-", "minus": "-", "mul": "*", "div": "floor", "fdiv_q": "floor",
    "pdiv_q": "floor", "pdiv_r": "mod", "zdiv_r": "mod", "cond": "select", "select": "select",
    "eq": "==", "le": "<=", "lt": "<", "ge": ">=", "gt": ">",
}  # fmt: skip


def _operands(expression: isl.AstExpr) -> list[isl.AstExpr]:
    return [expression.get_op_arg(k) for k in range(expression.get_op_n_arg())]


def _value(expression: isl.AstExpr) -> Value:
    kind = _kind(expression.get_type())
    if kind == "int":
        return Row.number(expression.get_val().to_python())
    if kind == "id":
        name = expression.get_id().get_name()
        return Row.atom(int(name) if name.isdigit() else model_name(name))
    operands = [_value(operand) for operand in _operands(expression)]
    operator = _kind(expression.get_op_type())
    if operator == "minus":
        operands.insert(0, Row())
    return combine(_OPERATORS[operator], operands)


def combine(operator: str, operands: Sequence[Value]) -> Value:
    """An operator applied, as a row wherever that can be."""
    match operator, operands:
        case "+", [Row() as left, Row() as right]:
            return left + right
        case "-", [Row() as left, Row() as right]:
            return left - right
        case "*", [Row() as left, Row() as right]:
            return right * left.constant if left.is_number else left * right.constant
        case "floor", [Row() as left, Row() as right]:
            return left.floor(right.constant)
        case "mod", [Row() as left, Row() as right]:
            return left % right.constant
        case "+" | "-", [Apply("min" | "max" as extreme, choices), Row() as right]:
            return Apply(extreme, tuple(combine(operator, [c, right]) for c in choices))
        case "min" | "max" | "and" | "or", _:
            return Apply(operator, tuple(p for o in operands for p in parts_of(o, operator)))
    return Apply(operator, tuple(operands))


def parts_of(value: Value, operator: str) -> tuple[Value, ...]:
    """The operands of a `min`, `max`, `and` or `or`; anything else is its own only part."""
    return value.operands if isinstance(value, Apply) and value.operator == operator else (value,)


def condition_of(domain: Domain) -> Value:
    def test(constraint: Constraint) -> Value:
        return Apply("==" if constraint.is_equality else "<=", (Row(), constraint.row))

    return Apply("or", tuple(Apply("and", tuple(map(test, part))) for part in domain.parts))
