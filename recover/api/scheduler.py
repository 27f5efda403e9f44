"""A target without a second file: what isl's scheduler makes of a kernel."""

from recover.analysis.dependences import Dependences
from recover.analysis.scheduler import Scheduler, run_scheduler
from recover.analysis.shape import checked, to_schedule
from recover.api.inputs import DEFAULTS, Input, load_kernel
from recover.api.matching import Pair
from recover.formats.scop import ReadOptions
from recover.model.errors import RecoverError, need_type
from recover.model.schedule import Schedule

__all__ = ["Scheduler", "schedule", "scheduled_pair"]

DEFAULT_SCHEDULER = Scheduler()


def schedule(
    source: Input, scheduler: Scheduler = DEFAULT_SCHEDULER, *, options: ReadOptions = DEFAULTS
) -> Schedule:
    """The schedule that isl's scheduler gives a source with accesses, proved legal."""
    return scheduled_pair(source, scheduler, options=options).target


def scheduled_pair(
    source: Input, scheduler: Scheduler = DEFAULT_SCHEDULER, *, options: ReadOptions = DEFAULTS
) -> Pair:
    """The source with the scheduler's result as its target."""
    need_type(scheduler, Scheduler, "the scheduler")
    kernel = load_kernel(source, options)
    dependences = Dependences(kernel)
    flat = checked(run_scheduler(dependences, scheduler))
    target = to_schedule(flat)
    if not dependences.is_legal(target):
        raise RecoverError("isl's scheduler gave an illegal schedule; please report this as a bug")
    return Pair(kernel, target, flat)
