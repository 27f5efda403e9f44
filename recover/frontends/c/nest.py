"""The control flow of a region: where each statement stands and which instances it has."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import NamedTuple

from pycparser import c_ast

from recover.frontends.c import jumps, trees
from recover.frontends.c.affine import Affine
from recover.frontends.c.declarations import Variable
from recover.frontends.c.induction import Loop, steps_of
from recover.frontends.c.loop_ends import Ending
from recover.frontends.c.loop_heads import Head, enter_loop
from recover.frontends.c.scope import Scope
from recover.frontends.c.trees import Node, assigned_names, names_used, parts_of
from recover.frontends.c.values import Resolver, Unknown, Values, without_own_calls
from recover.poly.domain import Domain
from recover.poly.row import Row

_CONTROL = (
    *trees.LOOPS,
    c_ast.Label,
    c_ast.Switch,
    c_ast.Break,
    c_ast.Continue,
    c_ast.Return,
    c_ast.Goto,
)
_REFUSED = {
    "Switch": "this 'switch' has a case that runs on into the next, or leaves early; use 'if'",
    "Break": "'break' cannot be part of a region; move its test into the loop's condition",
    "Continue": "this 'continue' cannot be part of a region; use 'if'",
    "Goto": "'goto' cannot be part of a region; use 'if'",
    "Return": "'return' cannot be part of a region; end the region before it",
    "Case": "'case' cannot be part of a region; use 'if'",
    "Default": "'default' cannot be part of a region; use 'if'",
    "Typedef": "'typedef' cannot be part of a region; move it above",
    "StaticAssert": "'_Static_assert' cannot be part of a region; move it above",
}


class Guard(NamedTuple):
    """The test of an `if` on data that holds more than one statement can."""

    branch: int
    """Tells the `if` from all others."""
    test: Node


class Point(NamedTuple):
    """Where the walk stands. `path` has the first entries of the vector of what comes here."""

    scope: Scope
    values: Values
    path: tuple[Row, ...]
    places: Iterator[int]
    guards: tuple[Guard, ...] = ()

    def block(self) -> "Point":
        return self._replace(scope=self.scope.block())


@dataclass(frozen=True, slots=True)
class Placed:
    """A statement with its 2d+1 vector. An initializer becomes an assignment.

    `node` has values in the place of indices and pointers. `written` is the file's own statement,
    if it differs from that only by the names that are `replaced`.
    """

    name: str
    node: Node
    scope: Scope
    vector: tuple[Row, ...]
    position: Node
    guards: tuple[Guard, ...] = ()
    written: Node | None = None
    replaced: Mapping[str, Node] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class PlacedLoop:
    """A loop, with the entries that the vectors of its statements begin with."""

    node: Node
    head: Head
    vector: tuple[Row, ...]
    shared: Mapping[str, Variable]
    """The indices and pointers that it changes, and that are declared before it."""
    walkers: frozenset[str]
    """Those that one iteration hands to the next, the counter aside."""
    is_guarded: bool
    """Whether it is under an `if` on data."""
    outlived: set[str] = field(default_factory=set)
    """Those that are read after it."""

    @property
    def counter(self) -> str:
        return self.head.counter.name

    def holds(self, inner: "Placed | PlacedLoop") -> bool:
        return inner is not self and inner.vector[: len(self.vector)] == self.vector


@dataclass(slots=True)
class Nest:
    statements: list[Placed] = field(default_factory=list)
    loops: list[PlacedLoop] = field(default_factory=list)
    labels: list[Node] = field(default_factory=list)
    locals: list[tuple[str, Variable, int]] = field(default_factory=list)
    """Each declaration of data in the region, with the number of loops around it."""

    def seeing(self, name: str, variable: Variable) -> Iterator[Placed]:
        """The statements within the scope of one declaration."""
        return (s for s in self.statements if s.scope.local.get(name) is variable)

    def add(self, node: Node, at: Point) -> None:
        """As in Clan, blocks and tests have no place of their own in the tree."""
        with at.scope.blaming(node):
            self._add(node, at)

    def _add_block(self, nodes: list[Node], at: Point) -> None:
        inner, outer_names = at.block(), {*at.values}
        for node in nodes:
            self.add(node, inner)
        for name in at.values.keys() - outer_names:
            del at.values[name]

    def _add(self, node: Node, at: Point) -> None:
        match node:
            case c_ast.Compound():
                self._add_block(node.block_items or [], at)
            case _ if isinstance(node, c_ast.Label) or trees.is_once(node):
                self.labels += [node] * isinstance(node, c_ast.Label)
                self.add(node.stmt, at)
            case c_ast.For() | c_ast.While() | c_ast.DoWhile():
                self._loop(node, at)
            case c_ast.If():
                self._branch(node, at)
            case c_ast.Switch() if tests := jumps.as_tests(node):
                self.add(tests, at)
            case c_ast.Decl():
                self._declare(node, at)
            case _ if trees.is_idle(node):
                pass
            case _ if trees.is_assertion(node):
                raise at.scope.error("an assertion cannot be part of a region; give -DNDEBUG", node)
            case _ if cause := _REFUSED.get(type(node).__name__):
                raise at.scope.error(cause, node)
            case _:
                self._statement(node, at)

    def _statement(self, node: Node, at: Point, is_made_up: bool = False) -> None:
        resolver, scope = Resolver(at.values, at.scope), at.scope
        if (left := resolver.statement(node)) is None:
            return
        at.values.forget(assigned_names(left) & scope.names.choices.held)
        # The statement is read later, and must not see what its block declares after it.
        frozen = replace(scope, local=ChainMap(dict(scope.local)))
        vector = (*at.path, Row.number(next(at.places)))
        written = None if is_made_up or resolver.has_effects else node
        name = f"S{len(self.statements) + 1}"
        self.statements.append(
            Placed(name, left, frozen, vector, node, at.guards, written, resolver.replaced)
        )

    def _declare(self, node: Node, at: Point) -> None:
        scope, names = at.scope, at.scope.names
        variable = replace(names.declarations.typed(node.type), declaration=node)
        is_followed = variable.is_address or (
            variable.is_integer and names.choices.follows(node.name)
        )
        if cause := _why_undeclared(node, variable, is_followed, scope):
            raise scope.error(cause, node)
        scope.local[node.name] = variable
        if is_followed:
            names.choices.followed.add(node.name)
            at.values.declare(node.name, variable, Unknown("may be read before it is set"))
        else:
            self.locals.append((node.name, variable, len(scope.iterators)))
        if node.init:
            target = c_ast.ID(node.name, node.coord)
            self._statement(c_ast.Assignment("=", target, node.init, node.coord), at, True)

    def _branch(self, node: Node, at: Point) -> None:
        scope, inside = at.scope, trees.descendants(node)
        before = at.values.copied()
        test = Resolver(at.values, scope).expression(node.cond)
        holds = None
        with scope.names.attempt():
            holds = Affine(scope, "the condition", test, keeps_names=True).condition(test)
        if holds is not None:
            sides = (scope.branch(where).simplified() for where in _both(holds, scope, node))
            arms = [at._replace(scope=side) for side in sides]
        elif any(isinstance(inner, (c_ast.Decl, *_CONTROL)) for inner in inside) or not (
            assigned_names(node).isdisjoint(at.values)
        ):
            guard, under = self._guard(node, test, at), scope.branch()
            tests = (guard, trees.negation(guard))
            arms = [
                at._replace(scope=under, guards=(*at.guards, Guard(node.coord.line, t)))
                for t in tests
            ]
        else:
            at.values.update(before)
            self._statement(node, at, isinstance(node, trees.Rebuilt))
            return
        results = [at.values.copied(), at.values.copied()]
        for arm, values, statement in zip(arms, results, (node.iftrue, node.iffalse), strict=False):
            self._add_block([statement] if statement else [], arm._replace(values=values))
        at.values.merge(None if holds is None else test, results[0], results[1], scope)

    def _guard(self, node: Node, test: Node, at: Point) -> Node:
        """Each statement makes the test again, unless it could come out otherwise then."""
        names = at.scope.names
        is_pure = not trees.has_effects(test) and without_own_calls(test, at.scope) is not None
        if is_pure and node.coord.line not in names.choices.saved_tests:
            return test
        flag = c_ast.ID(names.fresh("holds"), node.coord)
        names.assigned.add(flag.name)
        names.choices.data[flag.name] = "is a test on data"
        at.scope.local[flag.name] = variable = Variable("int")
        self.locals.append((flag.name, variable, len(at.scope.iterators)))
        truth = trees.negation(trees.negation(test))
        resolved = at._replace(values=Values())
        self._statement(c_ast.Assignment("=", flag, truth, node.coord), resolved, True)
        at.values.forget(assigned_names(test))
        return flag

    def _loop(self, node: Node, around: Point) -> None:
        at, outer_names = around.block(), {*around.values}
        for part in parts_of(getattr(node, "init", None)):
            if isinstance(part, c_ast.Decl):
                self._declare(part, at)
            else:
                self._statement(part, at, True)
        loop = Loop(node, *jumps.test_and_body(node), parts_of(getattr(node, "next", None)))
        scope, values = at.scope, at.values
        values.forget(loop.changed - values.keys())
        steps = steps_of(loop, scope, values, _walk)
        head = enter_loop(loop, steps, scope, values)
        shared = {n: values[n].variable for n in sorted(loop.changed) if n in outer_names}
        vector = (*at.path, Row.number(next(at.places)), head.row)
        walkers = frozenset(steps.walkers) - {head.counter.name}
        placed = PlacedLoop(node, head, vector, shared, walkers, bool(at.guards))
        self.loops.append(placed)
        inside = Point(head.body, head.values.copied(), vector, count(), at.guards)
        self._add_block(loop.body, inside)
        for update in loop.updates:
            self._statement(update, inside, True)
        if loop.tests_last:
            Resolver(inside.values, head.body).expression(loop.test)
        ending = Ending(loop, head, steps, scope, values.copied(), inside.values, placed.outlived)
        for name in shared:
            values.set_later(name, partial(ending.value, name))
        for name in values.keys() - outer_names:
            del values[name]


def _both(holds: Domain, scope: Scope, node: Node) -> Iterator[Domain]:
    yield holds
    if node.iffalse:
        yield scope.opposite(holds)


def _walk(nodes: list[Node], scope: Scope, values: Values) -> None:
    Nest()._add_block(nodes, Point(scope, values, (), count()))


def _why_undeclared(node: Node, variable: Variable, is_followed: bool, scope: Scope) -> str | None:
    in_extents = {name for e in variable.extents if e for name in names_used(e)}
    if variable.record and not is_followed:
        return "a struct cannot be declared in a region; use a pointer to it, or a variable a field"
    if not variable.is_automatic:
        return "a static variable cannot be declared in a region; move it above"
    if not is_followed and (variable.type is None or None in variable.extents):
        return "only numbers, arrays of them and pointers can be declared in a region"
    if in_extents & scope.names.assigned:
        return "an array can be declared here only with a size that stays the same"
    if variable.extents and node.init and not is_followed:
        return "an array cannot be given its first values here; set them in a loop"
    return None
