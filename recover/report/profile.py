"""A profile, for the terminal, for the browser and for programs."""

from dataclasses import asdict
from typing import Any

from recover.api.profile import Profile
from recover.report import JSON_VERSION, times
from recover.report.console import Page, counted
from recover.report.times import Bar


def add_profile(page: Page, profile: Profile) -> None:
    name = profile.kernel.name
    page.add(
        (f"{name}: " * bool(name) + counted(len(profile.script), "step"), "title"), _end(profile)
    )
    page.gap()
    times.add_chart(page, "step", "effect", _bars(profile))
    page.gap()
    page.add(("Best prefix: ", "title"), _best(profile), hang=0)
    page.add((_method(profile), "faint"), hang=0)


def profile_json(profile: Profile) -> dict[str, Any]:
    steps = [str(step) for step in profile.script]
    return {
        "version": JSON_VERSION,
        "name": profile.kernel.name,
        "script": steps,
        "conditions": asdict(profile.conditions),
        "stages": [
            {
                "step": step,
                **times.outcome_json(stage.outcome),
                "same_code": stage.same_code,
                "change": times.change_json(stage.change),
                "total": times.change_json(stage.total),
            }
            for step, stage in zip([None, *steps], profile.stages, strict=True)
        ],
        "best_prefix": profile.best.length,
        "notes": list(profile.notes),
    }


def profile_html(profile: Profile) -> str:
    from recover.report.html import render

    return render(
        "profile.html",
        title=f"Profile of {profile.kernel.name or 'the kernel'}",
        lead=counted(len(profile.script), "step") + _end(profile),
        profile=profile,
        bars=_bars(profile),
        best=_best(profile),
        method=_method(profile),
        times=times,
    )


def _bars(profile: Profile) -> list[Bar]:
    best, (source, *stages) = profile.best, profile.stages
    states = profile.script.trace(profile.kernel.schedule)
    return [Bar("source", source.outcome, is_best=source is best)] + [
        Bar(
            str(step),
            stage.outcome,
            stage.change,
            mark=str(stage.length),
            remark="same code" * stage.same_code,
            detail=step.describe(before),
            is_best=stage is best,
        )
        for step, stage, before in zip(profile.script, stages, states, strict=False)
    ]


def _end(profile: Profile) -> str:
    last = profile.stages[-1]
    if last.total:
        return f", in all {times.against(last.total, 'the source')}"
    return f", {_bars(profile)[-1].effect[0]} at the end" if profile.script else ""


def _best(profile: Profile) -> str:
    best, last = profile.best, profile.stages[-1]
    if best.total is None:
        return "no steps. None of the prefixes is measurably faster than the source."
    gain = times.against(best.total, "the source")
    if best is last:
        return f"the whole script, {gain}."
    span = "step 1" if best.length == 1 else f"steps 1 to {best.length}"
    rest = profile.against_whole
    if rest is None:
        return f"{span}, {gain}."
    return f"{span}, {gain} and {times.against(rest, 'the whole script')}."


def _method(profile: Profile) -> str:
    return times.method(profile.conditions, profile.repeats)
