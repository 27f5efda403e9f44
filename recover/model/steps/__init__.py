"""The primitives. Each is one frozen class with its precondition, effect, inverse and sentence."""

from recover.model.steps.base import Step
from recover.model.steps.depth import Embed, Unembed
from recover.model.steps.pieces import Collapse, IndexSetSplit
from recover.model.steps.rows import Densify, Grain, Interchange, Reshape, Reverse, Shift, Skew
from recover.model.steps.tiles import Stripmine, Tile, Untile
from recover.model.steps.tree import Fuse, Reorder, Split

PRIMITIVES: tuple[type[Step], ...] = (
    *(Reorder, Split, Fuse, Embed, Unembed),
    *(Reverse, Grain, Densify, Shift, Interchange, Skew, Reshape),
    *(Tile, Stripmine, Untile, IndexSetSplit, Collapse),
)

__all__ = [
    "PRIMITIVES", "Collapse", "Densify", "Embed", "Fuse", "Grain", "IndexSetSplit", "Interchange",
    "Reorder", "Reshape", "Reverse", "Shift", "Skew", "Split", "Step", "Stripmine", "Tile",
    "Unembed", "Untile",
]  # fmt: skip
