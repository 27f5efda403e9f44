"""Which construct to name where the code around the SCoPs has stopped a proof."""

from recover.check.skeletons import SkeletonError, place_of, skeleton_of
from recover.ir import walk
from recover.ir.extract.model import Outline, Refusal
from recover.ir.nodes import Call, Opaque, Stmt
from recover.poly.scop.assumptions import Doubt


def blamed(error: SkeletonError, source: Outline, target: Outline) -> Doubt:
    """What could not be read: where the two part, or else on one side alone."""
    ours, theirs = _obstacles(source), _obstacles(target)
    spans = [node.span for node in error.nodes if node and node.span]
    parting = (
        doubt
        for node, doubt in (*theirs, *ours)
        if any(each.span in spans for each in walk.statements((node,)))
    )
    lone = (
        doubt
        for own, other in ((theirs, ours), (ours, theirs))
        for _, doubt in own
        if doubt.cause not in [each.cause for _, each in other]
    )
    return next(parting, None) or next(lone, None) or Doubt(error.cause, error.location)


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
            cause = (
                f"this call of {node.callee} is not followed, so it must be the same on both sides,"
                " as must the code around it; --scop compares the loops alone"
            )
            found.append((node, Doubt(cause, place_of(node))))
    return sorted(found, key=lambda each: each[1].location.line if each[1].location else 0)
