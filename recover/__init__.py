"""The shortest script of loop transformations between two polyhedral schedules.

>>> import recover
>>> print(recover.diff("S0: [0 i 0 j 0]", "S0: [j i]").script)
Interchange([S0], 1, 3)
"""

from recover.api.diff import Diff, diff
from recover.api.inputs import read
from recover.formats.scop import ReadOptions
from recover.model.errors import RecoverError
from recover.model.schedule import Schedule
from recover.model.script import Script
from recover.model.steps import (
    Collapse,
    Densify,
    Embed,
    Fuse,
    Grain,
    IndexSetSplit,
    Interchange,
    Reorder,
    Reshape,
    Reverse,
    Shift,
    Skew,
    Split,
    Step,
    Stripmine,
    Tile,
    Unembed,
    Untile,
)

__all__ = [
    "Collapse",
    "Densify",
    "Diff",
    "Embed",
    "Fuse",
    "Grain",
    "IndexSetSplit",
    "Interchange",
    "ReadOptions",
    "RecoverError",
    "Reorder",
    "Reshape",
    "Reverse",
    "Schedule",
    "Script",
    "Shift",
    "Skew",
    "Split",
    "Step",
    "Stripmine",
    "Tile",
    "Unembed",
    "Untile",
    "diff",
    "read",
]
