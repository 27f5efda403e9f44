"""Reaching definitions and dominating tests: what is known to hold where a statement starts."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from recover.ir import build, walk
from recover.ir.nodes import (
    Apply,
    Assign,
    Assume,
    Body,
    Break,
    Call,
    Continue,
    Expr,
    Free,
    If,
    Loop,
    Opaque,
    Pointer,
    Read,
    Region,
    Return,
    Scalar,
    Splitting,
    Stmt,
    Storage,
    Var,
)


class Known(NamedTuple):
    """Each of the variables equals its definition, which mentions only earlier ones, if any."""

    definitions: dict[Var, Expr]
    tests: tuple[Expr, ...]

    def meet(self, other: "Known") -> "Known":
        same = {v: e for v, e in self.definitions.items() if other.definitions.get(v) == e}
        return Known(same, tuple(test for test in self.tests if test in other.tests))

    def expanded(self, value: Expr, may_stay: Callable[[Var], bool]) -> Expr | None:
        """The value with definitions in the place of variables. None if it grows too large."""
        while own := [v for v in _roots(value) if v in self.definitions and v and not may_stay(v)]:
            value = walk.with_values(value, {var: self.definitions[var] for var in own})
            if walk.measure(value)[0] > _MOST_OPERATIONS:
                return None
        return value

    def unless(self, is_stale: Callable[[Expr], bool]) -> "Known":
        kept = {
            var: value
            for var, value in self.definitions.items()
            if not (is_stale(value) or is_stale(build.read(var)))
        }
        return Known(kept, tuple(test for test in self.tests if not is_stale(test)))


NOTHING_KNOWN = Known({}, ())
_MOST_OPERATIONS = 100
_MOST_DEFINITIONS = 200
"""The latest are kept, so that a long function takes linear time."""


class Reaching:
    """One pass through a function's statements. With a `goto` among them, nothing is known."""

    def __init__(self, body: Body) -> None:
        self._before: dict[int, Known] = {}
        self._addressed, self._assigned = walk.addressed(body), walk.assigned(body)
        self._is_in_region = False
        self._body = body  # The keys are valid while it exists.
        if not any(map(walk.jumps, walk.statements(body))):
            self._after(body, NOTHING_KNOWN)

    def before(self, node: Stmt) -> Known:
        return self._before.get(id(node), NOTHING_KNOWN)

    def _after(self, body: Body, known: Known) -> Known | None:
        """None if the end is not reached."""
        for node in body:
            earlier = self._before.get(id(node))  # A pass may have put it in both arms of an `if`.
            self._before[id(node)] = known.meet(earlier) if earlier else known
            if (following := self._after_one(node, known)) is None:
                return None
            known = following
        return known

    def _after_one(self, node: Stmt, known: Known) -> Known | None:
        match node:
            case Return() | Break() | Continue():
                return None
            case Assume():
                return _with_test(known, node.test)
            case If():
                then = self._after(node.then, _with_test(known, node.test))
                other = self._after(node.otherwise, _with_test(known, build.negation(node.test)))
                return then.meet(other) if then and other else then or other
            case Loop():
                known = self._despite(node, known)
                for inner in walk.bodies(node):
                    self._after(inner, known)
                return known
            case Region(splitting=Splitting.NEVER):
                return self._despite(node, known)
            case Region():
                self._is_in_region = True
                after, self._is_in_region = self._after(node.body, known), False
                return after
            case Assign(place=Var() as var) if value := self._definition(var, node.value, known):
                known = self._despite(node, known)
                latest = [*known.definitions.items(), (var, value)][-_MOST_DEFINITIONS:]
                return known._replace(definitions=dict(latest))
        if inner_bodies := walk.bodies(node):
            return self._after(inner_bodies[0], known)
        return self._despite(node, known)

    def _definition(self, var: Var, value: Expr, known: Known) -> Expr | None:
        """That of an author's variable mentions no temporary, since the file cannot name one.

        One that may lie in a SCoP reads only what never changes. Anything else could be dead after
        that SCoP, and so need not hold the same in a source and its target.
        """
        is_temporary = var.storage is Storage.TEMPORARY
        is_index = isinstance(var.type, Pointer) or build.is_integer(var.type)
        if not (is_index or (is_temporary and isinstance(var.type, Scalar))):
            return None

        def may_stay(own: Var | None) -> bool:
            if self._is_in_region:
                return own is not None and own not in self._assigned and self._is_own(own)
            return is_temporary or own is None or own.storage is not Storage.TEMPORARY

        new = known.expanded(value, may_stay)
        is_new = new and var not in _roots(new) and all(map(may_stay, _roots(new)))
        return new if new and is_new and self._is_own(var) and _is_plain(new) else None

    def _is_own(self, var: Var | None) -> bool:
        """Whether it changes only where the function names it."""
        return var is not None and not (var.outlives_call or var in self._addressed)

    def _despite(self, node: Stmt, known: Known) -> Known:
        """What the statement leaves true."""
        if not (known.definitions or known.tests):
            return known
        changed = walk.assigned((node,))
        stores = any(
            isinstance(each, Call | Opaque | Free)
            or (isinstance(each, Assign) and not self._is_own(walk.root(each.place)))
            for each in walk.statements((node,))
        )
        return known.unless(lambda value: self._is_stale(value, changed, stores))

    def _is_stale(self, value: Expr, changed: Collection[Var], stores: bool) -> bool:
        return any(var in changed or (stores and not self._is_own(var)) for var in _roots(value))


@walk.per_node
def _roots(value: Expr) -> frozenset[Var | None]:
    """The variables that the value reads, and None if it reads through a pointer."""
    reads = (part for part in walk.subexpressions(value) if isinstance(part, Read))
    return frozenset(walk.root(read.place) for read in reads)


def _is_plain(value: Expr) -> bool:
    is_volatile = any(var.is_volatile for var in walk.variables(value))
    return not is_volatile and not any(isinstance(n, Apply) for n in walk.subexpressions(value))


def _with_test(known: Known, test: Expr) -> Known:
    return known._replace(tests=(*known.tests, *filter(_is_plain, build.conjuncts(test))))
