"""An outline as loops that can run, for payloads whose loops a sequence refers to."""

from collections.abc import Iterator

from recover.codegen.loops.nodes import For, If, Node, Visit
from recover.codegen.loops.outline import Outline, plain_iterator
from recover.poly.domain import EVERYWHERE
from recover.poly.piecewise import Piecewise, operands
from recover.poly.row import Row
from recover.poly.schedule import Loop, Schedule


def faithful_loops(schedule: Schedule, guards: bool = True) -> tuple[Node, ...] | None:
    """One `For` per loop and one `Visit` per statement, or None if no affine bounds do that.

    Without `guards`, it is None too unless every row is an iterator, or its negation, and the
    loops bound the statements as tightly as their domains: isl's loops are then no better.
    """
    if not guards and not all(plain_iterator(row) is not None for s in schedule for row in s.alpha):
        return None
    outline = Outline(schedule)
    is_affine = all(
        _is_affine(low, False) and _is_affine(high, True) for low, high in outline.ends.values()
    )
    is_tight = all(guard == EVERYWHERE for _, guard in outline.placements.values())
    return outlined_loops(schedule, outline) if is_affine and (guards or is_tight) else None


def outlined_loops(schedule: Schedule, outline: Outline) -> tuple[Node, ...] | None:
    """None if a loop lacks an end, or a statement a formula for its iterators."""

    def nodes(loop: Loop) -> Iterator[Node]:
        for child in loop.children:
            if isinstance(child, Loop):
                low, high = outline.ends[child.path]
                assert low is not None and high is not None
                yield For(child.path, low, high, 1, (*nodes(child),))
            else:
                iterators, guard = outline.placements[child.name]
                visit = Visit(child, iterators or ())
                yield visit if guard == EVERYWHERE else If(guard, (visit,))

    is_bounded = all(None not in ends for ends in outline.ends.values())
    is_placed = all(iterators is not None for iterators, _ in outline.placements.values())
    return (*nodes(schedule.tree()),) if is_bounded and is_placed else None


def _is_affine(end: Piecewise | None, is_min: bool) -> bool:
    return end is not None and all(isinstance(part, Row) for part in operands(end, is_min))
