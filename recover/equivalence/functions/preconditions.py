"""The user's own preconditions, such as `n % 4 == 0`, as conditions and as IR."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple, TypeVar

from recover.ir import build, walk
from recover.ir.nodes import Assume, Const, Expr, Function, Op, Scalar, Var
from recover.poly.domain import Constraint, Domain
from recover.poly.row import Floor, Row
from recover.poly.scop.assumptions import Assumption
from recover.poly.scop.kernel import Kernel
from recover.poly.scop.reading import Scop
from recover.poly.workspace import Workspace
from recover.support.errors import InputError, Text
from recover.support.phrases import listing
from recover.transform.syntax.expression import parse_condition

_Read = TypeVar("_Read", bound=Scop | Kernel)


class Precondition(NamedTuple):
    holds: Domain
    stated: Assumption


def read_preconditions(
    texts: Sequence[str], scopes: Sequence[Collection[str]]
) -> list[Precondition]:
    """Each must be about the sizes of one of the `scopes`. As in a script, division rounds down."""
    found = []
    for text in texts:
        holds = parse_condition(Text("--assume", text), lambda name: Row.atom(name.text))
        names = tuple(dict.fromkeys(atom for atom in holds.atoms() if isinstance(atom, str)))
        if not any({*names} <= {*sizes} for sizes in scopes):
            known = listing(sorted({name for sizes in scopes for name in sizes}) or ["none"])
            raise InputError(
                f"--assume '{text}' must be about the source's sizes, which are {known}"
            )
        found.append(Precondition(holds, Assumption("condition", names, " ".join(text.split()))))
    return found


def narrowed(sources: Sequence[_Read], texts: Sequence[str]) -> list[_Read]:
    """Each with the preconditions on its own parameters in its context."""
    preconditions = read_preconditions(texts, [_parameters(source) for source in sources])
    return [_narrowed(source, preconditions) for source in sources]


def _parameters(source: Scop | Kernel) -> Sequence[str]:
    return source.parameters if isinstance(source, Kernel) else source.stages[0].flat.parameters


def _narrowed(source: _Read, preconditions: Sequence[Precondition]) -> _Read:
    sizes = {*_parameters(source)}
    own = [each for each in preconditions if {*each.stated.names} <= sizes]
    context = Domain.intersection(source.context, *(each.holds for each in own))
    workspace = Workspace([*sizes.union(a for a in context.atoms() if isinstance(a, str))])
    with workspace.query("whether the preconditions can be met"):
        if workspace.set("", (), context).is_empty():
            raise InputError("no sizes meet what --assume and the source say")
    assumptions = (*(each.stated for each in own), *source.assumptions)
    if origin := source.origin:  # New loops in C test what they rest on.
        tested = Domain.intersection(origin.splice.condition, *(each.holds for each in own))
        origin = origin._replace(splice=origin.splice._replace(condition=tested))
    return replace(
        source, context=context, assumptions=tuple(dict.fromkeys(assumptions)), origin=origin
    )


def sizes_of(function: Function) -> dict[str, Var]:
    """Its integer arguments, and the integers of the file that it uses."""
    given = (*(v for v in walk.variables(function.body) if v.outlives_call), *function.arguments)
    return {var.name.lstrip("%"): var for var in given if build.is_integer(var.type)}


def with_preconditions(
    function: Function, preconditions: Sequence[Precondition]
) -> tuple[Function, tuple[Assumption, ...]]:
    """The function, opening with those that are about its own sizes."""
    sizes = sizes_of(function)
    own = [each for each in preconditions if sizes.keys() >= {*each.stated.names}]
    tests = (
        _joined("||", [_joined("&&", [_test(c, sizes) for c in part]) for part in each.holds.parts])
        for each in own
    )
    body = (*(Assume(test, span=function.span) for test in tests), *function.body)
    return replace(function, body=body) if own else function, tuple(each.stated for each in own)


def _joined(operator: str, tests: list[Expr]) -> Expr:
    empty = build.ONE if operator == "&&" else build.ZERO
    return reduce(lambda left, right: build.binary(left, operator, right), tests or [empty])


def _test(constraint: Constraint, sizes: Mapping[str, Var]) -> Expr:
    relation = "==" if constraint.is_equality else ">="
    return build.binary(_value(constraint.row, sizes), relation, build.ZERO)


def _value(row: Row, sizes: Mapping[str, Var]) -> Expr:
    total: Expr = Const(Scalar.LONG, row.constant)
    for atom, weight in row.terms:
        if isinstance(atom, Floor):
            operands = _value(atom.numerator, sizes), Const(Scalar.LONG, atom.divisor)
            term: Expr = Op(Scalar.LONG, "floord", operands)
        else:
            term = build.cast(build.read(sizes[str(atom)]), Scalar.LONG, is_exact=True)
        total = build.binary(total, "+", build.binary(build.number(weight), "*", term))
    return total
