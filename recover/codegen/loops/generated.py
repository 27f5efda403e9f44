"""The loops of isl's code generator, which cuts, merges and drops them for speed."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache, reduce
from itertools import count

import islpy as isl

from recover.codegen.loops.faithful import outlined_loops
from recover.codegen.loops.nodes import For, If, Node, Visit, walk
from recover.codegen.loops.outline import Outline
from recover.poly import piecewise
from recover.poly.domain import EVERYWHERE, Domain
from recover.poly.marks import PACK
from recover.poly.piecewise import Piecewise
from recover.poly.row import ZERO, Row
from recover.poly.schedule import Loop, Schedule, Statement
from recover.poly.workspace import Workspace, model_name
from recover.support.errors import InputError

_IMPLIED_BOUNDS_TOO = 1
_MOST_SIZES = 6
"""Of the statements in one loop. isl has a case for each order that their ends may come in."""


@lru_cache(maxsize=1)  # What was written is asked for again, as a certificate.
def generate(
    schedule: Schedule, context: Domain = EVERYWHERE, *, separates: bool = False
) -> tuple[Node, ...]:
    """Loops that run every instance in the schedule's order, for parameters within `context`.

    If it `separates`, an innermost loop is cut wherever a statement starts or stops running in it.
    """
    nests = [child for child in schedule.tree().children if isinstance(child, Loop)]
    has_many_sizes = any(_size_count(nest) > _MOST_SIZES for nest in nests)
    if has_many_sizes and (guarded := outlined_loops(schedule, Outline(schedule))):
        return guarded
    used = [atom for atom in context.atoms() if isinstance(atom, str)]
    workspace = Workspace(tuple(dict.fromkeys((*schedule.parameters, *used))))
    workspace.context.set_ast_build_scale_strides(0)
    workspace.context.set_ast_build_detect_min_max(1)
    workspace.context.set_ast_build_separation_bounds(_IMPLIED_BOUNDS_TOO)
    labels = {statement.name: f"S{k}" for k, statement in enumerate(schedule.statements)}
    with workspace.query("which loops run the schedule"):
        known = workspace.set("", (), context).params()
        tree = _TreeBuilder(workspace, labels, known, separates).sequence(schedule.tree())
        if any(mark.array for s in schedule for mark in s.marks):
            tree = _with_whole_iterations(tree)
        build = isl.AstBuild.from_context(known).set_iterators(_variables(workspace, schedule))
        statements = {labels[s.name]: s for s in schedule.statements}
        return tuple(_nodes(build.node_from_schedule(tree), statements))


def _with_whole_iterations(tree: isl.Schedule) -> isl.Schedule:
    """isl may move a part of an iteration out of its loop, and so out of a buffer's scope."""
    numbers = count()

    def grouped(node: isl.ScheduleNode) -> isl.ScheduleNode:
        if _kind(node.get_type()) != "mark":
            return node
        return node.delete().group(isl.Id(f"G{next(numbers)}", context=node.get_ctx()))

    return tree.map_schedule_node_bottom_up(grouped)


def _size_count(nest: Loop) -> int:
    """How many different sets of parameters bound the statements of a nest."""
    bounding = (s.instances.atoms() for s in nest.statements)
    return len({frozenset(a for a in atoms if isinstance(a, str)) for atoms in bounding})


def _variables(workspace: Workspace, schedule: Schedule) -> isl.IdList:
    """Each loop variable is named by its level, which no parameter can be."""
    depth = max(statement.depth for statement in schedule.statements)
    variables = isl.IdList.alloc(workspace.context, depth)
    for level in range(depth):
        variables = variables.add(isl.Id(str(level), context=workspace.context))
    return variables


@dataclass(frozen=True, slots=True)
class _TreeBuilder:
    """Makes the isl schedule tree that has one band for each perfect nest."""

    workspace: Workspace
    labels: dict[str, str]
    context: isl.Set
    separates: bool

    def sequence(self, loop: Loop) -> isl.Schedule:
        parts = [self.band(c) if isinstance(c, Loop) else self.leaf(c) for c in loop.children]
        while len(parts) > 1:  # Joining in pairs keeps a long sequence from being quadratic.
            parts = [
                reduce(isl.Schedule.sequence, parts[k : k + 2]) for k in range(0, len(parts), 2)
            ]
        return parts[0]

    def band(self, loop: Loop) -> isl.Schedule:
        """With a band for each loop, isl may never finish on a wavefront of tiles."""
        last = loop
        while not last.children[1:] and isinstance(last.children[0], Loop):
            last = last.children[0]
        rows = [
            self.workspace.map(
                self.labels[s.name], s.iterators, s.alpha[loop.level : last.level + 1]
            )
            for s in loop.statements
        ]
        dates = reduce(isl.UnionMap.union, (row.to_union_map() for row in rows))
        tree = self.sequence(last)
        if any(mark.array for mark in last.marks):
            label = isl.Id(PACK, context=self.workspace.context)
            tree = tree.get_root().get_child(0).insert_mark(label).get_schedule()
        tree = tree.insert_partial_schedule(dates.as_multi_union_pw_aff())
        band = tree.get_root().get_child(0)
        for inner in loop.loops() if self.separates and loop.statements[1:] else ():
            if inner.level <= last.level and inner.is_innermost:
                member = inner.level - loop.level
                band = band.band_member_set_ast_loop_type(member, isl.ast_loop_type.separate)
        return band.get_schedule()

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
        yield If(_condition(node.if_get_cond()), body, tuple(rest))
    else:
        label, *iterators = _operands(node.user_get_expr())
        yield Visit(statements[label.get_id().get_name()], tuple(map(_value, iterators)))


def _loop(node: isl.AstNode, body: tuple[Node, ...]) -> For:
    level = int(node.for_get_iterator().get_id().get_name())
    first = next(inner for inner in walk(body) if isinstance(inner, Visit))
    path = first.statement.beta[: level + 1]
    lower = _value(node.for_get_init())
    if node.for_is_degenerate():
        return For(path, lower, lower, 1, body)
    condition = node.for_get_cond()
    upper = _value(condition.get_op_arg(1))
    if _kind(condition.get_op_type()) == "lt":
        upper = piecewise.added(upper, Row.number(-1))
    return For(path, lower, upper, node.for_get_inc().get_val().to_python(), body)


def _operands(expression: isl.AstExpr) -> list[isl.AstExpr]:
    return [expression.get_op_arg(k) for k in range(expression.get_op_n_arg())]


def _value(expression: isl.AstExpr) -> Piecewise:
    kind = _kind(expression.get_type())
    if kind == "int":
        return Row.number(expression.get_val().to_python())
    if kind == "id":
        name = expression.get_id().get_name()
        return Row.atom(int(name) if name.isdigit() else model_name(name))
    operator, parts = _kind(expression.get_op_type()), _operands(expression)
    if operator in ("cond", "select"):
        return piecewise.choice(_condition(parts[0]), *map(_value, parts[1:]))
    match operator, list(map(_value, parts)):
        case "min" | "max", values:
            return piecewise.extreme_of(operator == "min", values)
        case "minus", [value]:
            return piecewise.scaled(value, -1)
        case "add", [left, right]:
            return piecewise.added(left, right)
        case "sub", [left, right]:
            return piecewise.difference(left, right)
        case "mul", [Row((), factor), value] | [value, Row((), factor)]:
            return piecewise.scaled(value, factor)
        case "div" | "fdiv_q" | "pdiv_q", [value, Row((), divisor)]:
            return piecewise.floored(value, divisor)
        case "pdiv_r" | "zdiv_r", [value, Row((), divisor)]:
            return piecewise.remainder(value, divisor)
    raise AssertionError(f"isl gave {expression.to_C_str()}, which is no value")


def _condition(test: isl.AstExpr) -> Domain:
    match _kind(test.get_op_type()) if _kind(test.get_type()) == "op" else "":
        case "and" | "and_then":
            return Domain.intersection(*map(_condition, _operands(test)))
        case "or" | "or_else":
            return reduce(Domain.__or__, map(_condition, _operands(test)))
        case "eq":
            return piecewise.equal(*map(_value, _operands(test)))
        case "ge" | "gt" | "le" | "lt" as relation:
            high, low = map(_value, _operands(test)[:: 1 if "g" in relation else -1])
            return piecewise.at_least(high, low, margin="t" in relation)
    return ~piecewise.equal(_value(test), ZERO)
