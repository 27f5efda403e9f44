"""Which tests of a target choose between new loops and the source's own."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeGuard

from recover.check.pairs import Program
from recover.ir import nodes as ir, walk
from recover.ir.printer import as_c
from recover.support.errors import Span

_LONGEST_TEST = 80


def versioned(source: Program, target: Program) -> frozenset[Span]:
    """Each outermost `if` that the source lacks, and whose `else` has loops like the source's."""
    if source.module.language != target.module.language:
        return frozenset()
    nodes = walk.statements(source.function.body)
    known = Counter(as_c(node.test) for node in nodes if _may_be_versioned(node))
    loops = _loop_tests(source.function.body)

    def found(body: ir.Body) -> Iterator[Span]:
        for node in body:
            if _may_be_versioned(node) and node.span:
                known[test := as_c(node.test)] -= 1
                if known[test] < 0 and _loop_tests(node.otherwise) in loops:
                    yield node.span
                    continue
            for inner in walk.bodies(node):
                yield from found(inner)

    return frozenset(found(target.function.body))


def branch_text(versions: Iterable[ir.If]) -> str:
    """Where the new loops run. A test that is too long to read is not spelled out."""
    tests = [*dict.fromkeys(as_c(node.test) for node in versions)]
    is_short = not tests[1:] and all(len(test) <= _LONGEST_TEST for test in tests)
    return "".join(tests) if is_short else "the target's tests choose the new loops"


def _may_be_versioned(node: ir.Stmt) -> TypeGuard[ir.If]:
    return isinstance(node, ir.If) and walk.has_loops(node.otherwise)


def _loop_tests(body: ir.Body) -> str:
    loops = (node for node in walk.statements(body) if isinstance(node, ir.Loop))
    return "".join(f"\n{as_c(loop.test)}\n" for loop in loops)
