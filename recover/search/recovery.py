"""The entry to the search."""

from dataclasses import dataclass

from recover.model.schedule import Schedule
from recover.model.steps import Step
from recover.search.affine import AffineSearch


@dataclass(frozen=True, slots=True)
class Recovery:
    steps: tuple[Step, ...]
    lower_bound: int


def recover_script(source: Schedule, target: Schedule, *, exact: bool, effort: int) -> Recovery:
    search = AffineSearch(effort)
    steps = search.steps(source, target, thorough=True)
    return Recovery(tuple(steps), min(len(steps), search.lower_bound(source, target)))
