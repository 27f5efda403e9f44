"""Loop versioning as detection sees it: a test, the loops to read, and old ones to fall back on."""

from collections.abc import Collection

from recover.ir import nodes as ir, walk
from recover.ir.nodes import Body, Expr, Region, Stmt
from recover.ir.passes.inline import without_regions
from recover.support.errors import Span


def with_versions(body: Body, versioned: Collection[Span]) -> Body:
    """Each arm of the tests at these places becomes one region, so that its calls are inlined."""

    def marked(node: Stmt) -> Stmt:
        if isinstance(node, ir.If) and node.span in versioned:
            return walk.with_bodies(
                node, lambda arm: (Region(without_regions(arm), span=node.span),)
            )
        return walk.with_bodies(node, lambda inner: with_versions(inner, versioned))

    return tuple(map(marked, body)) if versioned else body


def tests_overlap(node: Stmt) -> bool:
    """Whether it chooses between two nests by comparing addresses, as written C does."""
    if not (isinstance(node, ir.If) and walk.has_loops(node.otherwise)):
        return False
    parts = walk.subexpressions(node.test)
    comparisons = (part for part in parts if isinstance(part, ir.Op) and part.operator == "<=")
    return any(all(map(_is_address, each.operands)) for each in comparisons)


def _is_address(value: Expr) -> bool:
    return isinstance(value, ir.Cast) and isinstance(value.operand.type, ir.Pointer)
