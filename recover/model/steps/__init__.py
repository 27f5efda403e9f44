"""The primitives. Each is one frozen class with its precondition, effect, inverse and sentence."""

from recover.model.steps.base import Step
from recover.model.steps.depth import Embed, Unembed
from recover.model.steps.marking import Parallel, Unparallel, Unroll, Unvectorize, Vectorize
from recover.model.steps.pieces import Collapse, IndexSetSplit
from recover.model.steps.rows import Densify, Grain, Interchange, Reshape, Reverse, Shift, Skew
from recover.model.steps.tiles import Stripmine, Tile, Untile
from recover.model.steps.tree import Fuse, Reorder, Split

REORDERINGS: tuple[type[Step], ...] = (
    *(Reorder, Split, Fuse, Embed, Unembed),
    *(Reverse, Grain, Densify, Shift, Interchange, Skew, Reshape),
    *(Tile, Stripmine, Untile, IndexSetSplit, Collapse),
)
MARKINGS: tuple[type[Step], ...] = (Parallel, Unparallel, Vectorize, Unvectorize, Unroll)
PRIMITIVES = REORDERINGS + MARKINGS

__all__ = [
    "MARKINGS", "PRIMITIVES", "REORDERINGS", "Collapse", "Densify", "Embed", "Fuse", "Grain",
    "IndexSetSplit", "Interchange", "Parallel", "Reorder", "Reshape", "Reverse", "Shift", "Skew",
    "Split", "Step", "Stripmine", "Tile", "Unembed", "Unparallel", "Unroll", "Untile",
    "Unvectorize", "Vectorize",
]  # fmt: skip
