"""Which construct to name where the code around the SCoPs has stopped a proof."""

from recover.check.skeletons import SkeletonError, place_of, skeleton_of
from recover.ir import walk
from recover.ir.extract.model import Outline, Refusal
from recover.ir.extract.obstacles import LIBRARY_CALLS
from recover.ir.nodes import Call, Opaque, Stmt
from recover.poly.scop.assumptions import Doubt

_MUST_STAY = (
    "Such code must be the same on both sides, and in the same place;"
    " --scop compares the loops alone"
)


def blamed(error: SkeletonError, source: Outline, target: Outline) -> Doubt:
    """What could not be read: where the two part, or else on one side alone."""
    for own, other in ((target, source), (source, target)):
        causes = {doubt.cause for doubt in other.unread}
        if unread := [doubt for doubt in own.unread if doubt.cause not in causes]:
            return unread[0]
    ours, theirs = _obstacles(source), _obstacles(target)
    shared = {doubt.cause for _, doubt in ours} & {doubt.cause for _, doubt in theirs}
    spans = [node.span for node in error.nodes if node and node.span]
    lone = [(node, doubt) for node, doubt in (*theirs, *ours) if doubt.cause not in shared]
    hides_loops = any(walk.has_loops((node,)) for node, _ in lone)
    for node, doubt in (*theirs, *ours):
        if any(each.span in spans for each in walk.statements((node,))):
            is_aside = doubt.cause in shared or (isinstance(node, Opaque) and not hides_loops)
            is_changed = source is not target and is_aside and not walk.has_loops((node,))
            return _changed(doubt, doubt.cause not in shared) if is_changed else doubt
    return lone[0][1] if lone else Doubt(error.cause, error.location)


def _changed(doubt: Doubt, is_lone: bool) -> Doubt:
    """For a statement beside the loops, the way out is to leave it as it was."""
    cause, _, way_out = doubt.cause.partition("; ")
    if is_lone and way_out and "loops" not in way_out:
        return doubt
    return doubt._replace(cause=f"{cause}. {_MUST_STAY}")


def _obstacles(side: Outline) -> list[tuple[Stmt, Doubt]]:
    found = [
        (part.node, Doubt(part.error.cause, part.error.location))
        for part in side.parts
        if isinstance(part, Refusal)
    ]
    for node in skeleton_of(side).nodes:
        if isinstance(node, Opaque):
            found.append((node, Doubt(node.cause, place_of(node))))
        elif isinstance(node, Call):
            way_out = LIBRARY_CALLS.get(node.callee, "--scop compares the loops alone")
            found.append(
                (node, Doubt(f"this call of {node.callee} is not read; {way_out}", place_of(node)))
            )
    return sorted(found, key=lambda each: each[1].location.line if each[1].location else 0)
