"""The source's preconditions, handed to the target so that its subscripts are read under them."""

from dataclasses import replace
from itertools import takewhile

from recover.ir import build, nodes as ir, walk
from recover.ir.nodes import Function

_OPENING = ir.Assume | ir.Declare | ir.Block | ir.Written | ir.Region


def with_assertions_of(source: Function, target: Function) -> Function:
    """The target, opening with what the source first asserts of its integer arguments.

    This can only cost a proof, since the checker has to show that they hold.
    """
    if [var.type for var in source.arguments if build.is_integer(var.type)] != [
        var.type for var in target.arguments if build.is_integer(var.type)
    ] or len(source.arguments) != len(target.arguments):
        return target
    both = zip(source.arguments, target.arguments, strict=True)
    sizes = {own: other for own, other in both if build.is_integer(own.type)}
    opening = takewhile(lambda node: isinstance(node, _OPENING), walk.statements(source.body))
    theirs = {node.test for node in walk.statements(target.body) if isinstance(node, ir.Assume)}
    added = []
    for node in (node for node in opening if isinstance(node, ir.Assume)):
        if not node.is_on_shapes and sizes.keys() >= {*walk.variables(node.test)}:
            if (test := walk.renamed_in(node.test, sizes.__getitem__)) in theirs:
                break
            added.append(ir.Assume(test))  # It has no place in the file, so nothing blames it.
    return replace(target, body=(*added, *target.body)) if added else target
