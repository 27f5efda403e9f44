"""The order in which combinations are tried."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING

from recover.support.errors import InputError, ToolError
from recover.tuning.space import Point, Space

if TYPE_CHECKING:
    import optuna

SEARCHES = ("auto", "grid", "random", "tpe", "genetic")
POPULATION = 14
"""The population with which Karna and Morel (EuroLLVM 2026) tuned transform scripts."""
_PATIENCE = 5
"""How often a sampler may propose what is known before a random point is taken."""

Costs = Mapping[Point, float | None]
"""The seconds of each combination tried so far; None where the trial failed."""


def resolved(search: str, count: int, budget: int) -> str:
    """The search that will run. `auto` is the grid if the budget covers it, and else adaptive."""
    if search not in SEARCHES:
        raise InputError(f"there is no search {search!r}; choose from {', '.join(SEARCHES)}")
    has_optuna = find_spec("optuna") is not None
    if search == "auto":
        return "grid" if count <= budget else "tpe" if has_optuna else "random"
    if search in ("tpe", "genetic") and not has_optuna:
        raise ToolError(f"the {search} search needs Optuna: pip install 'schedule-recover[tune]'")
    return search


def proposals(search: str, space: Space, costs: Costs, seed: int = 0) -> Iterator[Point]:
    """Valid combinations that are not in `costs`, until none is left.

    The caller enters each in `costs` before it asks for the next.
    """
    points = iter(space) if search == "grid" else space.shuffled(seed)
    untried = (point for point in points if point not in costs)
    if search in ("grid", "random"):
        return untried
    return _adaptive(search, seed, space, costs, untried)


def _study(search: str, seed: int) -> optuna.Study:
    import optuna

    seed %= 2**32
    sampler = (
        optuna.samplers.TPESampler(seed=seed)
        if search == "tpe"
        else optuna.samplers.NSGAIISampler(population_size=POPULATION, seed=seed)
    )
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # It announces each new study.
    try:
        return optuna.create_study(sampler=sampler)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _adaptive(
    search: str, seed: int, space: Space, costs: Costs, untried: Iterator[Point]
) -> Iterator[Point]:
    """Optuna picks a rank among each knob's options; an invalid pick moves to a valid neighbour."""
    study, options = _study(search, seed), space.viable()

    def ask(point: Point | None = None) -> tuple[optuna.Trial, Point]:
        if point is not None:
            study.enqueue_trial({k: options[k].index(v) for k, v in space.values(point).items()})
        trial = study.ask()
        picks = (own[trial.suggest_int(name, 0, len(own) - 1)] for name, own in options.items())
        return trial, space.near(tuple(picks))

    def tell(trial: optuna.Trial, point: Point) -> None:
        seconds = costs[point]
        study.tell(trial, math.inf if seconds is None else seconds)

    for known in list(costs):
        tell(*ask(known))
    while len(costs) < space.count:
        trial, point = ask()
        for attempt in range(1, _PATIENCE + 1):
            if point not in costs:
                break
            tell(trial, point)
            trial, point = ask(next(untried) if attempt == _PATIENCE else None)
        yield point
        tell(trial, point)
