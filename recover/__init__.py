"""The shortest script of loop transformations between two polyhedral schedules.

>>> import recover
>>> print(recover.diff("S0: [0 i 0 j 0]", "S0: [j i]").script)
Interchange([S0], 1, 3)

The names here are the public interface. Everything in the subpackages may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from recover.api.apply import apply as apply
    from recover.api.bulk import diff_many as diff_many
    from recover.api.correct import correct as correct
    from recover.api.diff import Diff as Diff, diff as diff
    from recover.api.export import export_script as export_script
    from recover.api.inputs import read as read
    from recover.api.inspect import inspect as inspect
    from recover.api.legal_steps import legal_steps as legal_steps
    from recover.api.profile import profile as profile
    from recover.api.scheduler import Scheduler as Scheduler, schedule as schedule
    from recover.api.tune import SearchOptions as SearchOptions, tune as tune
    from recover.api.verify import verify as verify
    from recover.model.errors import (
        CheckFailedError as CheckFailedError,
        InputError as InputError,
        RecoverError as RecoverError,
        StepError as StepError,
        ToolError as ToolError,
        UndecidedError as UndecidedError,
    )
    from recover.model.schedule import Schedule as Schedule
    from recover.model.scop import ReadOptions as ReadOptions
    from recover.model.script import Script as Script
    from recover.model.steps import (
        Collapse as Collapse,
        Densify as Densify,
        Embed as Embed,
        Fuse as Fuse,
        Grain as Grain,
        IndexSetSplit as IndexSetSplit,
        Interchange as Interchange,
        Parallel as Parallel,
        Reorder as Reorder,
        Reshape as Reshape,
        Reverse as Reverse,
        Shift as Shift,
        Skew as Skew,
        Split as Split,
        Step as Step,
        Stripmine as Stripmine,
        Tile as Tile,
        Unembed as Unembed,
        Unparallel as Unparallel,
        Unroll as Unroll,
        Untile as Untile,
        Unvectorize as Unvectorize,
        Vectorize as Vectorize,
    )
    from recover.native.timing import TimingOptions as TimingOptions
else:
    # Each name is imported on first use, so that a diff pays for no compiler driver or tuner.
    _NAMES = {
        "api.apply": "apply",
        "api.bulk": "diff_many",
        "api.correct": "correct",
        "api.diff": "Diff diff",
        "api.export": "export_script",
        "api.inputs": "read",
        "api.inspect": "inspect",
        "api.legal_steps": "legal_steps",
        "api.scheduler": "Scheduler schedule",
        "api.verify": "verify",
        "native.timing": "TimingOptions",
        "model.scop": "ReadOptions",
        "model.errors": "CheckFailedError InputError RecoverError StepError ToolError"
        " UndecidedError",
        "model.schedule": "Schedule",
        "model.script": "Script",
        "model.steps": "Collapse Densify Embed Fuse Grain IndexSetSplit Interchange Reorder Reshape"
        " Reverse Shift Skew Split Step Stripmine Tile Unembed Untile"
        " Parallel Unparallel Unroll Unvectorize Vectorize",
        "api.profile": "profile",
        "api.tune": "SearchOptions tune",
    }
    _HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'recover' has no attribute {name!r}")
        return getattr(import_module(f"recover.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
