"""`continue`, `switch`, early returns, and a `break` that opens a loop's body, as tests."""

from collections.abc import Callable
from functools import reduce

from pycparser import c_ast

from recover.frontends.c import trees
from recover.frontends.c.trees import Node


def test_and_body(loop: Node) -> tuple[Node | None, list[Node]]:
    test, body = loop.cond, _statements(loop.stmt)
    while body and _only_breaks(body[0]) and not isinstance(loop, c_ast.DoWhile):
        goes_on = trees.negation(body.pop(0).cond)
        test = trees.binary(test, "&&", goes_on) if test else goes_on
    return test, _without(lambda node: isinstance(node, c_ast.Continue), body)


def without_returns(body: list[Node]) -> list[Node]:
    """For statements that end a function. A `return` in a loop, or of a value, stays."""
    return _without(lambda node: isinstance(node, c_ast.Return) and not node.expr, body)


def as_tests(switch: Node) -> Node | None:
    """A chain of `if`s, provided that no case with statements runs on into the next."""
    arms: list[tuple[list[Node], list[Node]]] = []
    labels: list[Node] = []
    cases = _statements(switch.stmt)
    for case in cases:
        if not isinstance(case, c_ast.Case | c_ast.Default) or trees.has_effects(switch.cond):
            return None
        labels.append(case)
        body = [inner for node in case.stmts or () for inner in _statements(node)]
        if body and not isinstance(body[-1], c_ast.Break | c_ast.Return) and case is not cases[-1]:
            return None
        if body:
            arms.append((labels, body[:-1] if isinstance(body[-1], c_ast.Break) else body))
            labels = []
    if any(_breaks(node) for _, body in arms for node in body) or labels:
        return None
    defaults = [arm for arm in arms if any(isinstance(label, c_ast.Default) for label in arm[0])]
    if arms == defaults and trees.names_called(switch.cond):  # No test would make the call.
        return None
    chain = _block(defaults[0][1] if defaults else [], switch, True)
    for own, body in reversed([arm for arm in arms if arm not in defaults]):
        tests = (trees.binary(switch.cond, "==", label.expr) for label in own)
        test = reduce(lambda left, right: trees.binary(left, "||", right), tests)
        chain = trees.Rebuilt(test, _block(body, switch, True), chain, own[0].coord)
    return chain


def _breaks(node: Node) -> bool:
    return any(isinstance(n, c_ast.Break | c_ast.Continue) for n in trees.descendants(node))


def _statements(node: Node | None) -> list[Node]:
    if isinstance(node, c_ast.Compound):
        return list(node.block_items or ())
    return [node] if node else []


def _only_breaks(node: Node) -> bool:
    is_plain = isinstance(node, c_ast.If) and not node.iffalse and not trees.has_effects(node.cond)
    return is_plain and [type(inner) for inner in _statements(node.iftrue)] == [c_ast.Break]


def _without(is_jump: Callable[[Node | None], bool], body: list[Node]) -> list[Node]:
    """Jumps to the end go, and what follows an `if` goes into each of its arms that gets there."""

    def jumps(node: Node | None) -> bool:
        if isinstance(node, c_ast.If):
            return jumps(node.iftrue) or jumps(node.iffalse)
        if isinstance(node, c_ast.Compound):
            return any(map(jumps, _statements(node)))
        return is_jump(node)

    at = next((k for k, node in enumerate(body) if jumps(node)), None)
    if at is None:
        return body
    before, node, rest = body[:at], body[at], body[at + 1 :]
    if isinstance(node, c_ast.If):
        then, otherwise = (
            _block(_without(is_jump, [*_statements(arm), *rest]), node)
            for arm in (node.iftrue, node.iffalse)
        )
        test = node.cond if then else trees.negation(node.cond)
        arms = (then, otherwise) if then else (otherwise or _block([], node, True), None)
        return [*before, trees.Rebuilt(test, *arms, node.coord)]
    if isinstance(node, c_ast.Compound):
        return before + _without(is_jump, _statements(node) + rest)
    return before


def _block(statements: list[Node], beside: Node, may_be_empty: bool = False) -> Node | None:
    return c_ast.Compound(statements, beside.coord) if statements or may_be_empty else None
