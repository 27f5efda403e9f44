"""The control flow of a region: where each statement stands and which instances it has."""

from collections import ChainMap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count

from pycparser import c_ast

from recover.formats.c.affine import Affine
from recover.formats.c.declarations import Variable
from recover.formats.c.loop_heads import Head, enter_loop
from recover.formats.c.scope import Scope
from recover.formats.c.syntax import Node, names_used, spelled
from recover.model.row import Row

_NOT_STATIC = {
    "While": "a 'while' loop", "DoWhile": "a 'do' loop", "Switch": "'switch'", "Break": "'break'",
    "Continue": "'continue'", "Goto": "'goto'", "Return": "'return'", "Case": "'case'",
    "Default": "'default'", "Typedef": "'typedef'", "StaticAssert": "'_Static_assert'",
}  # fmt: skip


@dataclass(frozen=True, slots=True)
class Placed:
    """A statement with its 2d+1 vector. An initializer becomes an assignment."""

    name: str
    node: Node
    scope: Scope
    vector: tuple[Row, ...]
    is_initializer: bool = False


@dataclass(frozen=True, slots=True)
class PlacedLoop:
    """A loop, with the entries that the vectors of its statements begin with."""

    node: Node
    head: Head
    vector: tuple[Row, ...]

    @property
    def counter(self) -> str:
        return self.head.body.iterators[-1]

    @property
    def borrows_counter(self) -> bool:
        """Whether the counter is declared before the loop."""
        return not isinstance(self.node.init, c_ast.DeclList)

    def holds(self, inner: "Placed | PlacedLoop") -> bool:
        return inner is not self and inner.vector[: len(self.vector)] == self.vector


@dataclass(slots=True)
class Nest:
    statements: list[Placed] = field(default_factory=list)
    loops: list[PlacedLoop] = field(default_factory=list)
    labels: list[Node] = field(default_factory=list)
    locals: list[tuple[str, Variable, int]] = field(default_factory=list)
    """Each declaration in the region, with the number of loops around it."""
    declared: dict[str, Variable] = field(default_factory=dict)
    """The variables that the region declares. Those of one name are taken for one."""

    def seeing(self, name: str, variable: Variable) -> Iterator[Placed]:
        """The statements within the scope of one declaration."""
        return (s for s in self.statements if s.scope.local.get(name) is variable)

    def add(self, node: Node, scope: Scope, path: tuple[Row, ...], places: Iterator[int]) -> None:
        """As in Clan, blocks and tests have no place of their own in the tree."""
        with scope.blaming(node):
            self._add(node, scope, path, places)

    def _add(self, node: Node, scope: Scope, path: tuple[Row, ...], places: Iterator[int]) -> None:
        match node:
            case c_ast.Compound():
                inner = scope.block()
                for item in node.block_items or ():
                    self.add(item, inner, path, places)
            case c_ast.For():
                head = enter_loop(node, scope)
                vector = (*path, Row.number(next(places)), head.row)
                self.loops.append(PlacedLoop(node, head, vector))
                self.add(node.stmt, head.body, vector, count())
            case c_ast.If():
                holds = Affine(scope, "the condition", node.cond, True).condition(node.cond)
                self.add(node.iftrue, scope.within(holds).simplified(), path, places)
                if node.iffalse:
                    rest = scope.within(scope.opposite(holds))
                    self.add(node.iffalse, rest.simplified(), path, places)
            case c_ast.Label() | c_ast.DoWhile(cond=c_ast.Constant(value="0")):
                self.labels += [node] * isinstance(node, c_ast.Label)
                self.add(node.stmt, scope, path, places)
            case c_ast.Decl():
                self._declare(node, scope)
                if node.init:
                    target = c_ast.ID(node.name, node.coord)
                    store = c_ast.Assignment("=", target, node.init, node.coord)
                    self._place(store, scope, (*path, Row.number(next(places))), True)
            case c_ast.EmptyStatement() | c_ast.Cast(expr=c_ast.ID() | c_ast.Constant()):
                pass  # `(void) n;` only quiets a warning.
            case _ if what := _NOT_STATIC.get(type(node).__name__):
                raise scope.error(f"{what} cannot be part of a static control region", node)
            case _:
                self._place(node, scope, (*path, Row.number(next(places))), False)

    def _place(self, node: Node, scope: Scope, vector: tuple[Row, ...], is_new: bool) -> None:
        # The statement is read later, and must not see what its block declares after it.
        frozen = Scope(scope.names, scope.iterators, scope.domain, ChainMap(dict(scope.local)))
        self.statements.append(Placed(f"S{len(self.statements) + 1}", node, frozen, vector, is_new))

    def _declare(self, node: Node, scope: Scope) -> None:
        """New loops declare it once, above them, so its name must mean one thing throughout."""
        variable = replace(scope.names.declarations.typed(node.type), declaration=node)
        in_extents = {name for e in variable.extents if e for name in names_used(e)}
        earlier = self.declared.setdefault(node.name, variable)
        if variable.type is None or None in variable.extents or not variable.is_automatic:
            cause = "only plain scalars and arrays can be declared here"
        elif variable.extents and (node.init or in_extents & scope.names.assigned):
            cause = "an array can be declared here only with a fixed size and no initializer"
        elif scope.variable(node.name):
            cause = f"{node.name} hides another variable; rename one"
        elif _shape(earlier) != _shape(variable):
            cause = f"{node.name} is declared twice with different types; rename one"
        else:
            scope.local[node.name] = variable
            self.locals.append((node.name, variable, len(scope.iterators)))
            return
        raise scope.error(cause, node)


def _shape(variable: Variable) -> tuple[str | None, list[str]]:
    return variable.type, [spelled(extent) for extent in variable.extents]
