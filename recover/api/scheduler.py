"""A target without a second file: what isl's scheduler makes of a kernel."""

from recover.api.changes import load_change
from recover.api.inputs import DEFAULTS, Input
from recover.poly.schedule import Schedule
from recover.poly.scheduler import Scheduler
from recover.poly.scop.options import ReadOptions
from recover.support.errors import need_type

__all__ = ["Scheduler", "schedule"]

DEFAULT_SCHEDULER = Scheduler()


def schedule(
    source: Input, scheduler: Scheduler = DEFAULT_SCHEDULER, *, options: ReadOptions = DEFAULTS
) -> Schedule:
    """The schedule that isl's scheduler gives a source with accesses, proved legal."""
    need_type(scheduler, Scheduler, "the scheduler")
    return load_change(source, scheduler, None, options).target
