"""How values reach a region from the rest of its function, and leave it for there."""

from collections.abc import Iterator
from typing import NamedTuple

from pycparser import c_ast

from recover.frontends.c.syntax import Syntax
from recover.frontends.c.trees import LOOPS, Node, assigned_by, descendants, names_used, parts_of


class _Jumps(NamedTuple):
    """Whether the variable is live where `break` and `continue` lead."""

    after_break: bool = False
    after_continue: bool = False


class FunctionFlow:
    """For a function without labels, whose body the parser can read."""

    def __init__(self, syntax: Syntax, statements: list[Node], region: range) -> None:
        self._body = c_ast.Compound(statements)
        self._syntax, self._region = syntax, region
        self._trail = [*self._way_in(self._body)]
        """The statements around the region, outermost first."""

    def _is_inside(self, node: Node) -> bool:
        return (
            any(n.coord for n in descendants(node)) and self._syntax.position(node) in self._region
        )

    def _way_in(self, node: Node) -> Iterator[Node]:
        """Down to the region's first statement."""
        for inner in _statements_of(node):
            if self._is_inside(inner):
                yield from (node, inner)
                return
            if way := [*self._way_in(inner)]:
                yield from (node, *way)
                return

    def is_live_after(self, name: str) -> bool:
        """Whether a scalar may be read after the region before it is set again."""
        if not self._trail:
            return True
        last = [*filter(self._is_inside, _statements_of(self._trail[-2]))][-1]
        found: list[bool] = []

        def live(node: Node | None, after: bool, jumps: _Jumps) -> bool:
            found.extend([after] * (node is last))
            if node is None:
                return after
            if node not in self._trail and node is not last and _hides(node, name):
                return after or (any(jumps) and _jumps(node))
            match node:
                case c_ast.Compound() | c_ast.ExprList() | c_ast.DeclList():
                    beyond = after or (any(jumps) and _jumps(node))
                    for _, part in reversed(node.children()):
                        after = live(part, after, jumps)
                        # What follows a declaration of the name sets another variable.
                        after |= beyond and isinstance(part, c_ast.Decl) and part.name == name
                    return after
                case c_ast.If():
                    arms = [live(arm, after, jumps) for arm in (node.iftrue, node.iffalse)]
                    return live(node.cond, any(arms), jumps)
                case c_ast.For() | c_ast.While() | c_ast.DoWhile():
                    return loop(node, after)
                case c_ast.Switch():
                    is_used = after or name in names_used(node)
                    live(node.stmt, is_used, _Jumps(True, True))
                    return is_used or jumps.after_continue
                case c_ast.Case() | c_ast.Default():
                    return live(c_ast.Compound(node.stmts), True, jumps)
                case c_ast.Break():
                    return jumps.after_break
                case c_ast.Continue():
                    return jumps.after_continue
                case c_ast.Return():
                    return name in names_used(node)
                case c_ast.Assignment(op="=", lvalue=c_ast.ID()) if node.lvalue.name == name:
                    return name in names_used(node.rvalue)
            return after or name in names_used(node)

        def loop(node: Node, after: bool) -> bool:
            head = after or bool(node.cond and name in names_used(node.cond))
            for _ in range(2):  # The second round knows what the next iteration reads.
                end = live(getattr(node, "next", None), head, _Jumps())
                is_read = live(node.stmt, end, _Jumps(after, end))
                if head or not is_read:
                    break
                head = True
            return live(getattr(node, "init", None), head, _Jumps())

        live(self._body, False, _Jumps())
        return any(found) or not found

    def definition(self, name: str) -> Node | None:
        """What the variable is always last set to before the region, if that still is its value."""
        passed: set[str] = set()
        for outer, inner in reversed([*zip(self._trail, self._trail[1:], strict=False)]):
            if not isinstance(outer, c_ast.Compound):
                passed |= _changed(outer.cond if isinstance(outer, c_ast.If) else outer)
                continue
            before = outer.block_items[: outer.block_items.index(inner)]
            for node in reversed([part for item in before for part in parts_of(item)]):
                if isinstance(node, c_ast.Case | c_ast.Default):
                    return None
                if name in (changed := _changed(node)):
                    value = _first_value(node, name) if changed == {name} else None
                    is_kept = value and passed.union(changed).isdisjoint(names_used(value))
                    return value if is_kept and name not in passed else None
                passed |= changed
        return None


def _statements_of(node: Node) -> list[Node]:
    match node:
        case c_ast.Compound():
            return list(node.block_items or ())
        case c_ast.If():
            return [*filter(None, (node.iftrue, node.iffalse))]
        case c_ast.Case() | c_ast.Default():
            return list(node.stmts or ())
    return [node.stmt] if isinstance(node, (*LOOPS, c_ast.Switch)) else []


def _hides(node: Node, name: str) -> bool:
    """Whether a block or a loop declares a variable of this name before it uses the name."""
    own = parts_of(node.init) if isinstance(node, c_ast.For) else []
    for item in _statements_of(node) if isinstance(node, c_ast.Compound) else own:
        if isinstance(item, c_ast.Decl) and item.name == name:
            return name not in names_used(item)
        if name in names_used(item):
            return False
    return False


def _jumps(node: Node) -> bool:
    return any(isinstance(inner, c_ast.Break | c_ast.Continue) for inner in descendants(node))


def _changed(node: Node) -> set[str]:
    """The variables that a statement declares or assigns, in whole or in a field."""
    names = set()
    for inner in descendants(node):
        target = assigned_by(inner)
        while isinstance(target, c_ast.StructRef) and target.type == ".":
            target = target.name
        if isinstance(inner, c_ast.Decl | c_ast.Enumerator) or isinstance(target, c_ast.ID):
            names.add((target or inner).name)
    return names


def _first_value(node: Node, name: str) -> Node | None:
    match node:
        case c_ast.Decl() if node.name == name:
            return node.init
        case c_ast.Assignment(op="=", lvalue=c_ast.ID()):
            return node.rvalue
    return None
