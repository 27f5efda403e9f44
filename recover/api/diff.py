"""The main job: a verified script from one schedule to another."""

from dataclasses import dataclass

from recover.analysis.order import same_order
from recover.api.inputs import DEFAULTS, Input, load_pair
from recover.api.matching import Pair
from recover.formats.scop import ReadOptions
from recover.model.errors import (
    InputError,
    LimitError,
    OutgrownError,
    RecoverError,
    UndecidedError,
)
from recover.model.flat import FlatSchedule
from recover.model.kernel import Kernel
from recover.model.schedule import Schedule
from recover.model.script import Script
from recover.model.steps import IndexSetSplit, Shift, Step
from recover.search.recovery import recover_script


@dataclass(frozen=True)
class Diff:
    """How one schedule becomes another.

    `script` leads from `source` to `end`. That is `target`, the target's normal form, or else a
    schedule with the same real loops that isl proved to run in the same order.
    """

    kernel: Kernel
    target: Schedule
    end: Schedule
    script: Script
    lower_bound: int
    verified: bool
    same_order: bool
    """Whether source and target are proved to run in one order. A note tells if isl gave up."""
    notes: tuple[str, ...] = ()

    @property
    def source(self) -> Schedule:
        return self.kernel.schedule

    @property
    def is_shortest(self) -> bool:
        """Whether it is proved that no shorter script leads from `source` to `end`."""
        return len(self.script) == self.lower_bound


def diff(
    source: Input,
    target: Input | None = None,
    *,
    exact: bool = False,
    effort: int = 1,
    options: ReadOptions = DEFAULTS,
) -> Diff:
    """The shortest script found from `source` to `target`, replayed and proved with isl.

    `exact` asks for the target's normal form entry for entry, and not only its loops and order.
    `effort` multiplies the work that the search may do. Without `target`, `source` is a file that
    holds both, such as GCC's dump.
    """
    return diff_pair(load_pair(source, target, options), exact=exact, effort=effort)


def diff_pair(pair: Pair, *, exact: bool = False, effort: int = 1) -> Diff:
    if not isinstance(effort, int) or effort < 1:
        raise InputError(f"the effort is an integer of at least 1, not {effort!r}")
    try:
        found = recover_script(pair.source, pair.target, exact=exact, effort=effort)
        script = _script_of(found.steps, pair.source)
        end = script.apply(pair.source)
    except OutgrownError as error:
        raise LimitError(f"no script was found that stays within the limits: {error}") from None
    if not same_order(FlatSchedule.of(end), pair.target_as_read):
        raise RecoverError("the recovered script failed its proof; please report this as a bug")
    notes = pair.notes
    try:
        unchanged = not script or same_order(FlatSchedule.of(pair.source), pair.target_as_read)
    except UndecidedError:
        # The script is proved, and is not lost over a side question.
        unchanged = False
        notes += ("isl cannot decide whether source and target already run in one order",)
    return Diff(pair.kernel, pair.target, end, script, found.lower_bound, True, unchanged, notes)


def _script_of(steps: tuple[Step, ...], source: Schedule) -> Script:
    # A target may bring parameters that the source lacks, so the script's text has to name them.
    return Script(steps, source.parameters if any(map(_may_use_parameters, steps)) else (), source)


def _may_use_parameters(step: Step) -> bool:
    return isinstance(step, IndexSetSplit) or (isinstance(step, Shift) and bool(step.weights))
