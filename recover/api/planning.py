"""Which planners `optimize` asks, and for how long."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

from recover.api.learn import make_library
from recover.support import clock
from recover.support.errors import InputError
from recover.tuning.library.entries import SHIPPED, load
from recover.tuning.library.retrieval import Retrieval
from recover.tuning.model.client import Client, RefusedError as RefusedError
from recover.tuning.model.dialogue import LanguageModel
from recover.tuning.moves.search import LocalMoves
from recover.tuning.planner import Planner

_SHORTEST_SEARCH = 3.0
"""Seconds. Building and timing the source alone takes about half of them."""


@dataclass(frozen=True)
class PlanningOptions:
    """`seconds` is for the whole run, and `budget` for the trials of each region, stored ones too.

    `libraries` are folders of scripts, and winners are saved in the first if it is to `learn`.
    With a `model`, the loops are sent to `model_url`, by default `$OPENAI_BASE_URL`.
    """

    seconds: float = 45
    budget: int | None = None
    libraries: Sequence[str | os.PathLike[str]] = ()
    shipped_library: bool = True
    learn: bool = False
    model: str | None = None
    model_url: str | None = None

    def __post_init__(self) -> None:
        if isinstance(self.libraries, str | os.PathLike):
            object.__setattr__(self, "libraries", (self.libraries,))
        if not 0 < self.seconds < math.inf or (self.budget is not None and self.budget < 1):
            raise InputError("the budget is at least one trial, and more than 0 seconds")
        if self.learn and not self.libraries:
            raise InputError("--learn needs a folder to save in; name one with --library")
        if self.model_url and not self.model:
            raise InputError("--model-url needs --model")


@dataclass
class TimeShares:
    """Divides the time that is left among regions, whose loops nest to these `depths`.

    Each gets `least` seconds, and the deeper ones more. If that is not there for all, the
    shallowest get none, since a search of a few regions gains more than the start of many.
    """

    depths: Sequence[int]
    least: float = _SHORTEST_SEARCH
    _has_begun: bool = False

    def seconds_for(self, region: int) -> float | None:
        """The regions before it have had their turn. None if it is to be left out."""
        left = clock.seconds_left()
        if left < _SHORTEST_SEARCH and self._has_begun:
            return None
        waiting = sorted(range(region, len(self.depths)), key=lambda k: -self.depths[k])
        chosen = waiting[: max(1, int(left // self.least))]
        if region not in chosen:
            return None
        self._has_begun = True
        weight = self.depths[region] ** 2 / sum(self.depths[k] ** 2 for k in chosen)
        return self.least + (left - self.least * len(chosen)) * weight


def planners_for(options: PlanningOptions) -> list[Planner]:
    if options.learn:
        make_library(options.libraries[0])
    folders = (*options.libraries, *[SHIPPED] * options.shipped_library)
    entries = [entry for folder in folders for entry in load(folder)]
    planners: list[Planner] = [Retrieval(entries), LocalMoves()]
    if options.model:
        planners.insert(0, LanguageModel(Client(options.model, options.model_url), entries))
    return planners


def check_planners(planners: Sequence[Planner]) -> None:
    """A model that is refused from the start ends the run. Later, what was found still counts."""
    for planner in planners:
        if isinstance(planner, LanguageModel) and planner.refusal and not planner.has_answered:
            raise RefusedError(f"the model cannot be used: {planner.refusal.cause}")


def notes_on(planners: Sequence[Planner]) -> list[str]:
    return [
        f"the model, in {count} of its {planner.outcomes.total()} rounds: {outcome}"
        for planner in planners
        if isinstance(planner, LanguageModel)
        for outcome, count in planner.outcomes.items()
    ]
