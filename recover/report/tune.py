"""A search space and a tuning run, for the terminal, for the browser and for programs."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import accumulate
from typing import Any

from recover.api.task import Task
from recover.api.tune import Tuning
from recover.native.statistics import Timing, compare
from recover.report import JSON_VERSION, times
from recover.report.console import Page, counted
from recover.report.times import Bar

_SEARCHES = {"grid": "grid", "random": "random", "tpe": "TPE", "genetic": "genetic"}
_CHECKED = " and, compiled, computes the source's numbers."


def settings(values: Mapping[str, int]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())


def add_task(page: Page, task: Task) -> None:
    page.add((_name(task), "title"), _space(task))
    page.gap()
    for line in str(task.tunable).splitlines():
        page.add(line, indent=2)


def add_tuning(page: Page, tuning: Tuning) -> None:
    page.add((_name(tuning.task), "title"), _verdict(tuning))
    page.gap()
    times.add_chart(page, "", "vs. source", _bars(tuning))
    page.gap()
    if tuning.run_off:
        times.add_chart(page, "run-off", "vs. first", _run_off(tuning))
        page.gap()
    page.add((f"{_choice(tuning)}: ", "title"), settings(tuning.values))
    for step in tuning.script:
        page.add((str(step), "step"), indent=2)
    page.gap()
    page.add(_search(tuning), " This script is ", ("proved legal", "good"), _CHECKED, hang=0)
    page.add((_method(tuning), "faint"), hang=0)


def task_json(task: Task) -> dict[str, Any]:
    return {
        "version": JSON_VERSION,
        "name": task.kernel.name,
        "knobs": {knob.name: list(knob.options) for knob in task.tunable.knobs},
        "constraints": [str(c).removeprefix("require ") for c in task.tunable.constraints],
        "sizes": dict(task.sizes),
        "combinations": task.space.raw_count,
        "valid": task.space.count,
        "notes": list(task.notes),
    }


def tuning_json(tuning: Tuning) -> dict[str, Any]:
    return {
        **task_json(tuning.task),
        "search": tuning.method,
        "conditions": asdict(tuning.conditions),
        "winner": dict(tuning.values),
        "has_winner": tuning.has_winner,
        "run_off": [
            {"values": dict(each.values), **times.outcome_json(each.outcome)}
            for each in tuning.run_off
        ],
        "script": [str(step) for step in tuning.script],
        "source": times.outcome_json(tuning.source),
        "untuned": tuning.untuned and times.outcome_json(tuning.untuned),
        "tuned": times.outcome_json(tuning.tuned),
        "over_source": times.change_json(tuning.over_source),
        "over_untuned": times.change_json(tuning.over_untuned),
        "trials": [trial.as_json() for trial in tuning.trials],
        "resumed": tuning.resumed,
        "store": tuning.store,
        "notes": list(tuning.notes),
    }


def tuning_html(tuning: Tuning) -> str:
    from recover.report.html import render

    return render(
        "tune.html",
        title=f"Tuning of {tuning.task.kernel.name or 'the kernel'}",
        lead=_verdict(tuning),
        tuning=tuning,
        bars=_bars(tuning),
        run_off=_run_off(tuning),
        choice=_choice(tuning),
        finalists=[dict(each.values) for each in tuning.run_off],
        search=f"{_search(tuning)} The chosen script is proved legal{_CHECKED}",
        history=_history(tuning),
        ranked=sorted(tuning.trials, key=lambda trial: trial.seconds or math.inf),
        method=_method(tuning),
        times=times,
    )


def _name(task: Task) -> str:
    return f"{task.kernel.name}: " * bool(task.kernel.name)


def _space(task: Task) -> str:
    space, sizes = task.space, settings(task.sizes) if task.tunable.constraints else ""
    return (
        f"{counted(len(space.knobs), 'knob')}, {counted(space.raw_count, 'combination')},"
        f" {space.count:,} valid{sizes and ' at ' + sizes}"
    )


def _verdict(tuning: Tuning) -> str:
    over_source = times.against(tuning.over_source, "the source")
    if tuning.values == tuning.task.tunable.selection:
        return f"nothing beat the untuned script, which is {over_source}"
    if tuning.run_off and not tuning.has_winner:
        rivals = "the untuned script" if tuning.over_untuned else "the other finalists"
        return f"no setting is measurably faster than {rivals}; the one chosen is {over_source}"
    if tuning.over_untuned is None:
        return f"tuned, it is {over_source}"
    return f"tuned, it is {over_source} and {times.against(tuning.over_untuned, 'untuned')}"


def _bars(tuning: Tuning) -> list[Bar]:
    bars = [Bar("source", tuning.source)]
    if tuning.untuned is not None:
        own = tuning.task.tunable.selection or {}
        values = set(own.values())
        label = f"untuned ({values.pop()})" if len(values) == 1 else "untuned"
        bars.append(Bar(label, tuning.untuned, tuning.untuned_over_source, detail=settings(own)))
    detail = settings(tuning.values)
    is_best = tuning.has_winner and tuning.over_source.verdict == "faster"
    return [*bars, Bar("tuned", tuning.tuned, tuning.over_source, detail=detail, is_best=is_best)]


def _choice(tuning: Tuning) -> str:
    if tuning.has_winner:
        return "Winner"
    return "No winner; chosen" if tuning.run_off else "The only setting that was timed"


def _run_off(tuning: Tuning) -> list[Bar]:
    bars = []
    for k, each in enumerate(tuning.run_off):
        own, first = each.outcome, tuning.run_off[0].outcome
        bar = Bar(settings(each.values), own)
        if isinstance(own, Timing) and isinstance(first, Timing):
            bar = replace(bar, change=compare(first, own))
            bar = replace(bar, detail=f"fastest run {times.duration(own.fastest)}")
        if not k:
            remark = "winner" if tuning.has_winner else "chosen"
            bar = replace(bar, change=None, remark=remark, is_best=tuning.has_winner)
        bars.append(bar)
    return bars


def _search(tuning: Tuning) -> str:
    trials = f"{counted(len(tuning.trials), 'trial')} by {_SEARCHES[tuning.method]} search"
    return f"{_space(tuning.task)}; {trials}{times.remarks(tuning.trials, tuning.resumed)}."


def _method(tuning: Tuning) -> str:
    return times.method(tuning.conditions, len(tuning.tuned.samples))


def _history(tuning: Tuning) -> dict[str, Any]:
    """The trials in order as points of the unit square, with time on a logarithmic axis."""
    timed = [(k, trial, trial.seconds) for k, trial in enumerate(tuning.trials) if trial.seconds]
    extremes = [tuning.source.seconds, *(seconds for _, _, seconds in timed)]
    low, high = min(extremes) / 1.1, max(extremes) * 1.1

    def height(seconds: float) -> float:
        return math.log(high / seconds) / math.log(high / low)

    records = accumulate((seconds for _, _, seconds in timed), min)
    return {
        "points": [
            ((k + 0.5) / len(tuning.trials), height(seconds), height(record), trial)
            for (k, trial, seconds), record in zip(timed, records, strict=True)
        ],
        "ticks": [(k / 4, times.duration(high * (low / high) ** (k / 4))) for k in range(5)],
        "source": height(tuning.source.seconds),
    }
