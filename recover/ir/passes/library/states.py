"""What is known, at one statement, of the pointers to a function's buffers."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from enum import Enum, auto
from typing import NamedTuple

from recover.ir import build, nodes as ir
from recover.ir.nodes import Expr, Pointer, Var
from recover.ir.passes.speculation import has_hazard


class Kind(Enum):
    START = auto()
    INSIDE = auto()
    DANGLING = auto()
    ZERO = auto()
    OTHER = auto()


class Value(NamedTuple):
    """`site` is the `id` of the call that allocates the buffer, if it is about one."""

    kind: Kind
    site: int = 0


Values = frozenset[Value]
NULL, UNKNOWN = frozenset([Value(Kind.ZERO)]), frozenset([Value(Kind.OTHER)])
"""`NULL` is also the status 0."""


class State(NamedTuple):
    """What each variable may hold, and the buffers that may not have been freed."""

    values: Mapping[Var, Values]
    allocated: frozenset[int]

    def of(self, var: Var) -> Values:
        return self.values.get(var, UNKNOWN)

    def with_value(self, var: Var, values: Values) -> State:
        return (
            self if self.of(var) == values else self._replace(values={**self.values, var: values})
        )

    def without(self, sites: Collection[int]) -> State:
        values = {
            var: frozenset(Value(Kind.DANGLING, v.site) if v.site in sites else v for v in own)
            for var, own in self.values.items()
        }
        return State(values, self.allocated.difference(sites))

    def _are_same(self, *pointers: Expr) -> bool | None:
        """Known if one is the start of a buffer, and the other is too, or leads to none."""
        reads = (each.operand if isinstance(each, ir.Cast) else each for each in pointers)
        places = [each.place for each in reads if isinstance(each, ir.Read)]
        held = [self.of(var) for var in places if isinstance(var, Var)]
        values = [value for own in held for value in own]
        kinds = {value.kind for value in values}
        if len(held) == len(values) == 2 and Kind.START in kinds <= {Kind.START, Kind.OTHER}:
            return values[0] == values[1]
        return None

    def settled(self, test: Expr) -> Expr:
        """The test, less the parts that ask whether an allocation has failed, or which it is."""
        match test:
            case ir.Read(place=Var() as var):
                kinds = {value.kind for value in self.of(var)}
                return build.ZERO if kinds == {Kind.ZERO} else build.ONE if kinds == _SET else test
            case ir.Cast(type=Pointer() | ir.Scalar.BOOL) | ir.Cast(operand=ir.Op(operator="!")):
                return _if_known(self.settled(test.operand), test)
            case ir.Op(operator="!", operands=(operand,)):
                known = build.number_in(inner := self.settled(operand))
                if known is not None:
                    return build.number(int(not known))
                return test if inner is operand else build.negation(inner)
            case ir.Op(operator="==" | "!=", operands=(left, right)):
                others = [v for v in (left, right) if not (isinstance(v, ir.Const) and not v.value)]
                if len(others) == 1:
                    is_set = others[0] if test.operator == "!=" else build.negation(others[0])
                    return _if_known(self.settled(is_set), test)
                if (is_same := self._are_same(left, right)) is not None:
                    return build.number(int(is_same == (test.operator == "==")))
            case ir.Op(operator="&&" | "||", operands=(left, right)):
                first, second = self.settled(left), self.settled(right)
                if (known := build.number_in(first)) is not None:
                    return first if bool(known) == (test.operator == "||") else second
                known = build.number_in(second)
                decides = known is not None and bool(known) == (test.operator == "||")
                if decides and not has_hazard(first):
                    return second
                if first is not left or second is not right:
                    return build.binary(first, test.operator, second)
        return test


_SET = {Kind.START}


def after_success(pointers: Iterable[Var], statuses: Iterable[Var]) -> State:
    """Each pointer has a buffer, and each status is 0."""
    values = {var: frozenset([Value(Kind.START, id(var))]) for var in pointers}
    return State(values | dict.fromkeys(statuses, NULL), frozenset())


def _if_known(settled: Expr, test: Expr) -> Expr:
    return test if build.number_in(settled) is None else settled


def joined(states: Iterable[State | None]) -> State | None:
    if not (reached := [state for state in states if state]):
        return None
    variables = {var for state in reached for var in state.values}
    values = {var: Values().union(*(state.of(var) for state in reached)) for var in variables}
    return State(values, frozenset[int]().union(*(state.allocated for state in reached)))


def is_freeable(values: Values) -> bool:
    return all(value.kind in (Kind.START, Kind.ZERO) for value in values)


def moved(values: Values) -> Values:
    return frozenset(Value(Kind.INSIDE if v.site else Kind.OTHER, v.site) for v in values)
