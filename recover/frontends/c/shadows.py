"""New loops declare a region's variables once, above them, so a name must mean one thing."""

from collections.abc import Callable, Collection
from copy import copy

from pycparser import c_ast

from recover.frontends.c import trees
from recover.frontends.c.declarations import Declarations
from recover.frontends.c.trees import Node, Renamed

_Visible = dict[str, str]
"""The new name of each variable that the region has declared at some point."""


def free_names(nodes: list[Node]) -> set[str]:
    """Those that the region uses for something declared outside it."""
    free: set[str] = set()
    for node, visible in zip(nodes, [_Visible()] * len(nodes), strict=True):
        _walk(node, visible, lambda declaration, *_: declaration.name, free)
    return free


def without_shadows(
    nodes: list[Node],
    free: Collection[str],
    declarations: Declarations,
    fresh: Callable[[str], str],
) -> list[Node]:
    """With a new name for each variable that hides another, or has a namesake of another type."""
    shapes = {n.name: declarations.typed(n.type).shape for n in nodes if isinstance(n, c_ast.Decl)}
    heads = (n for top in nodes for n in trees.descendants(top) if isinstance(n, c_ast.DeclList))
    counters = {declaration.name for head in heads for declaration in head.decls}

    def name_for(node: Node, visible: _Visible, is_counter: bool) -> str:
        variable = declarations.typed(node.type)
        if node.name not in counters or node in nodes:
            is_alike = shapes.setdefault(node.name, variable.shape) == variable.shape
        else:
            is_alike = is_counter or (variable.is_integer and not node.init)
        if node.name not in visible and node.name not in free and is_alike:
            return str(node.name)
        if node in nodes:  # Code after the region may use this name.
            raise declarations.syntax.error(f"{node.name} hides another variable; rename one", node)
        return fresh(node.name)

    visible: _Visible = {}
    return [_walk(node, visible, name_for, set()) for node in nodes]


def _walk(
    node: Node,
    visible: _Visible,
    name_for: Callable[[Node, _Visible, bool], str],
    free: set[str],
    is_head: bool = False,
) -> Node:
    if isinstance(node, c_ast.ID):
        free.update([node.name] * (node.name not in visible))
        if visible.get(node.name, node.name) == node.name:
            return node
        return Renamed(visible[node.name], node.coord, node.name)
    if isinstance(node, c_ast.Decl) and node.name:
        visible[node.name] = name = name_for(node, visible, is_head)
        if name != node.name:
            node = copy(node)
            node.name = name
    inner = dict(visible) if isinstance(node, c_ast.Compound | c_ast.For) else visible
    is_head = isinstance(node, c_ast.DeclList)
    return trees.with_children(node, lambda part: _walk(part, inner, name_for, free, is_head))
