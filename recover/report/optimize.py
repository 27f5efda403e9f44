"""What `optimize` found, for the terminal and for programs."""

from dataclasses import asdict
from typing import Any

from recover.api.optimize import Optimization, OptimizedRegion
from recover.native.toolchain import EXACT_REALS
from recover.report import JSON_VERSION, times
from recover.report.console import Page, counted
from recover.report.diff import add_steps
from recover.report.times import Bar

_PLANNERS = {
    "moves": "the scheduler and local moves",
    "library": "the library",
    "model": "the model",
    "tiles": "the search for tile sizes",
}


def add_optimization(page: Page, result: Optimization) -> None:
    for region in result.regions:
        page.gap()
        _add_region(page, region)
    if result.checks:
        page.gap()
        for check in result.checks:
            page.add(("Proved legal", "good"), ". Then recover ", f"{check}.", hang=0)
        page.add(f"Compile it with {' '.join((*result.flags, EXACT_REALS[-1]))}.", hang=0)


def _add_region(page: Page, region: OptimizedRegion) -> None:
    change, verdict = region.over_source, "nothing is measurably faster, so its loops stay"
    if region.script and change:
        interval = f"{times.figure(change.low)}× to {times.figure(change.high)}×"
        verdict = f"{times.against(change, 'the source')} ({interval})"
    page.add((f"{region.kernel.name}: " * bool(region.kernel.name), "title"), verdict)
    page.gap()
    bars = [Bar("source", region.source)]
    if region.best:
        label = "optimized" if region.script else "best trial"
        bars.append(Bar(label, region.best, change, is_best=bool(region.script)))
    times.add_chart(page, "", "vs. source", bars)
    page.gap()
    add_steps(page, region.script, region.kernel.schedule, {})
    page.gap()
    page.add(_search(region), hang=0)
    if region.assumptions:
        page.add(f"It assumes that {'; that '.join(map(str, region.assumptions))}.", hang=0)
    page.add((times.method(region.conditions, len(region.source.samples)), "faint"), hang=0)


def _search(region: OptimizedRegion) -> str:
    sentence = counted(len(region.trials), "trial") + times.remarks(region.trials, region.resumed)
    planner = _PLANNERS.get(region.planner)
    return f"{sentence}; the winner is from {planner}." if planner else f"{sentence}."


def optimization_json(result: Optimization) -> dict[str, Any]:
    return {
        "version": JSON_VERSION,
        "regions": [*map(_region_json, result.regions)],
        "checks": [*map(str, result.checks)],
        "flags": list(result.flags),
        "learned": [*map(str, result.learned)],
        "notes": list(result.notes),
        "text": result.text,
    }


def _region_json(region: OptimizedRegion) -> dict[str, Any]:
    return {
        "name": region.kernel.name,
        "script": [str(step) for step in region.script],
        "planner": region.planner or None,
        "conditions": asdict(region.conditions),
        "source": times.outcome_json(region.source),
        "best": region.best and times.outcome_json(region.best),
        "over_source": times.change_json(region.over_source),
        "assumptions": [assumption._asdict() for assumption in region.assumptions],
        "trials": [trial.as_json() for trial in region.trials],
        "resumed": region.resumed,
        "store": region.store,
    }
