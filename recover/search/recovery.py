"""The entry to the search."""

from dataclasses import dataclass

from recover.model.schedule import Schedule
from recover.model.steps import Step


@dataclass(frozen=True, slots=True)
class Recovery:
    steps: tuple[Step, ...]
    lower_bound: int


def recover_script(source: Schedule, target: Schedule, *, exact: bool, effort: int) -> Recovery:
    raise NotImplementedError
