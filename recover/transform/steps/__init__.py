"""The primitives. Each is one frozen class with its precondition, effect, inverse and sentence."""

from recover.transform.steps.base import Step
from recover.transform.steps.depth import Embed, Unembed
from recover.transform.steps.marking import (
    Pack,
    Parallel,
    Unpack,
    Unparallel,
    Unroll,
    Unvectorize,
    Vectorize,
)
from recover.transform.steps.pieces import Collapse, IndexSetSplit
from recover.transform.steps.rows import Densify, Grain, Interchange, Reshape, Reverse, Shift, Skew
from recover.transform.steps.tiles import Stripmine, Tile, Untile
from recover.transform.steps.tree import Fuse, Reorder, Split

REORDERINGS: tuple[type[Step], ...] = (
    *(Reorder, Split, Fuse, Embed, Unembed),
    *(Reverse, Grain, Densify, Shift, Interchange, Skew, Reshape),
    *(Tile, Stripmine, Untile, IndexSetSplit, Collapse),
)
MARKINGS: tuple[type[Step], ...] = (
    Parallel,
    Unparallel,
    Vectorize,
    Unvectorize,
    Unroll,
    Pack,
    Unpack,
)
PRIMITIVES = REORDERINGS + MARKINGS

__all__ = [
    "MARKINGS", "PRIMITIVES", "REORDERINGS", "Collapse", "Densify", "Embed", "Fuse", "Grain",
    "IndexSetSplit", "Interchange", "Pack", "Parallel", "Reorder", "Reshape", "Reverse", "Shift",
    "Skew", "Split", "Step", "Stripmine", "Tile", "Unembed", "Unpack", "Unparallel", "Unroll",
    "Untile", "Unvectorize", "Vectorize",
]  # fmt: skip
