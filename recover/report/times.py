"""Times, speed-ups and bars, as profiles and tuning runs both show them."""

import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from recover.native.bench import Failure
from recover.native.statistics import SMALLEST_DIFFERENCE, Change, Timing, confidence
from recover.native.timing import Conditions
from recover.report.console import Line, Page, counted
from recover.tuning.store import Trial

_STYLES = {"faster": "good", "slower": "bad", "no difference": "faint"}
FAILURES = {"illegal": "illegal", "failed": "failed", "timeout": "timed out"}
_FIGURES_WIDTH = len("  1.23 ms ±10%  no difference  ")
_NARROWEST_BAR = 14
_WIDEST_BAR = 50


@dataclass(frozen=True)
class Bar:
    """One line of a chart. `mark` goes before the label; `remark` replaces the change."""

    label: str
    outcome: Timing | Failure
    change: Change | None = None
    mark: str = ""
    remark: str = ""
    detail: str = ""
    is_best: bool = False

    @property
    def timing(self) -> Timing | None:
        return self.outcome if isinstance(self.outcome, Timing) else None

    @property
    def effect(self) -> tuple[str, str]:
        """The words for the change, and their style."""
        if isinstance(self.outcome, Failure):
            return FAILURES[self.outcome.status], "warning"
        if self.remark or self.change is None:
            return self.remark, "good" if self.is_best and self.remark else "faint"
        return effect(self.change), _STYLES[self.change.verdict]


def figure(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * scale:
            return f"{figure(seconds / scale)} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def effect(change: Change) -> str:
    if change.verdict == "no difference":
        return change.verdict
    return f"{figure(max(change.speedup, 1 / change.speedup))}× {change.verdict}"


def against(change: Change, other: str) -> str:
    if change.verdict == "no difference":
        return f"no different from {other}"
    return f"{effect(change)} than {other}"


def method(conditions: Conditions, rounds: int) -> str:
    sizes = ", ".join(f"{name}={value}" for name, value in conditions.sizes.items())
    return (
        f"Median of {rounds} interleaved rounds ± half the interquartile range"
        f"{sizes and ', at ' + sizes}, on {counted(conditions.threads, 'thread')}"
        f" of {conditions.processor}; {conditions.compiler} {shlex.join(conditions.flags)}"
    ).strip() + "."


def noise_rule(rounds: int) -> str:
    return (
        f"A difference counts if it is over {SMALLEST_DIFFERENCE:.0%} and the rounds bear it out"
        f" (Wilcoxon's signed-rank test, {100 * confidence(rounds):.4g}%)."
    )


def remarks(trials: Sequence[Trial], resumed: int) -> str:
    """In brackets, how many of the trials failed and how many were stored, if any."""
    counts: Counter[str] = Counter(trial.status for trial in trials)
    found = [f"{counts[status]:,} {word}" for status, word in FAILURES.items() if counts[status]]
    found += [f"{resumed:,} from the store"] if resumed else []
    return f" ({', '.join(found)})" if found else ""


def add_chart(page: Page, heading: str, effect_heading: str, bars: Sequence[Bar]) -> None:
    """A table with a bar in each row. A label too long for its column gets a line to itself."""
    indent = 2 + max(len(bar.mark) + 2 * bool(bar.mark) for bar in bars)
    room = page.width - indent - _FIGURES_WIDTH
    widths = [page.measure([(text, "")]) for text in (heading, *(bar.label for bar in bars))]
    column = max((width for width in widths if width <= room - _NARROWEST_BAR), default=0)
    longest = max(bar.timing.seconds for bar in bars if bar.timing)
    scale = min(room - column, _WIDEST_BAR) / longest
    header = f"{heading[:column]:<{column}}  {'time':>7}       {effect_heading}"
    page.add((header, "faint"), indent=indent)
    for bar, width in zip(bars, widths[1:], strict=True):
        mark = (f"{bar.mark:>{indent - 2}}  ", "faint")
        label: Line = [mark, (bar.label, "step" if bar.mark else "")]
        if width > column:
            page.add(*label, hang=indent + 2)
            label = []
        page.columns([label], [_figures(page, bar, scale)], indent + column + 2)
    for bar in bars:
        if isinstance(bar.outcome, Failure):
            name = f"After step {bar.mark}" if bar.mark else bar.label.capitalize()
            page.add((f"{name}: ", "warning"), bar.outcome.reason.partition("\n")[0], indent=2)


def _figures(page: Page, bar: Bar, scale: float) -> Line:
    words, style = bar.effect
    if bar.timing is None:
        return [(" " * 14, ""), (words, style)]
    has_blocks = page.measure([("…", "")]) == 1  # A page that is not Unicode spells this "...".
    seconds = duration(bar.timing.seconds)
    spread = f"{'±' if has_blocks else '~'}{bar.timing.spread:.0%}"
    spread = spread if bar.timing.spread < 0.995 else ">99%"
    whole, eighths = divmod(max(1, round(8 * scale * bar.timing.seconds)), 8)
    blocks = "█" * whole + " ▏▎▍▌▋▊▉"[eighths] if has_blocks else "#" * max(1, whole)
    return [
        (f"{seconds:>7} ", "title" if bar.is_best else ""),
        (f"{spread:<6}", "faint"),
        (f"{words:<15}", style),
        (blocks if scale > 0 else "", "good" if bar.is_best else "faint"),
    ]


def outcome_json(outcome: Timing | Failure) -> dict[str, Any]:
    if isinstance(outcome, Failure):
        return asdict(outcome)
    return {
        "status": "timed",
        "seconds": outcome.seconds,
        "spread": outcome.spread,
        "samples": list(outcome.samples),
    }


def change_json(change: Change | None) -> dict[str, Any] | None:
    return None if change is None else {**asdict(change), "verdict": change.verdict}
