"""`continue`, and a `break` that opens a loop's body, as tests."""

from pycparser import c_ast

from recover.formats.c import trees
from recover.formats.c.trees import Node


def test_and_body(loop: Node) -> tuple[Node | None, list[Node]]:
    test, body = loop.cond, _statements(loop.stmt)
    while body and _only_breaks(body[0]) and not isinstance(loop, c_ast.DoWhile):
        goes_on = trees.negation(body.pop(0).cond)
        test = trees.binary(test, "&&", goes_on) if test else goes_on
    return test, _without_continue(body)


def _statements(node: Node | None) -> list[Node]:
    if isinstance(node, c_ast.Compound):
        return list(node.block_items or ())
    return [node] if node else []


def _only_breaks(node: Node) -> bool:
    is_plain = isinstance(node, c_ast.If) and not node.iffalse and not trees.has_effects(node.cond)
    return is_plain and [type(inner) for inner in _statements(node.iftrue)] == [c_ast.Break]


def _continues(node: Node | None) -> bool:
    if isinstance(node, c_ast.If):
        return _continues(node.iftrue) or _continues(node.iffalse)
    if isinstance(node, c_ast.Compound):
        return any(map(_continues, _statements(node)))
    return isinstance(node, c_ast.Continue)


def _without_continue(body: list[Node]) -> list[Node]:
    """What follows an `if` goes into each of its arms that gets there."""
    at = next((k for k, node in enumerate(body) if _continues(node)), None)
    if at is None:
        return body
    before, node, rest = body[:at], body[at], body[at + 1 :]
    if isinstance(node, c_ast.If):
        then, otherwise = (
            _block(_without_continue([*_statements(arm), *rest]), node)
            for arm in (node.iftrue, node.iffalse)
        )
        test = node.cond if then else trees.negation(node.cond)
        arms = (then, otherwise) if then else (otherwise or _block([], node, True), None)
        return [*before, trees.Rebuilt(test, *arms, node.coord)]
    if isinstance(node, c_ast.Compound):
        return before + _without_continue(_statements(node) + rest)
    return before


def _block(statements: list[Node], beside: Node, may_be_empty: bool = False) -> Node | None:
    return c_ast.Compound(statements, beside.coord) if statements or may_be_empty else None
