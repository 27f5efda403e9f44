"""A report as tables: for the terminal, Markdown, CSV, LaTeX and JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from recover.report import JSON_VERSION
from recover.report.comparison import KINDS, MOST_CONTRASTED, Contrast, Entry, Report
from recover.report.console import console, counted, printable
from recover.report.diff import legality_json, summary_json, summary_lines, wrong_json
from recover.report.tables import Cell, Table, cell_text, latex_text, markdown_text
from recover.support.phrases import listing
from recover.transform.steps import MARKINGS

_MOVES, _PACKS = len(KINDS) - len(MARKINGS), KINDS.index("Pack")
"""Later kinds of step have their columns further right, so that no column moves."""
_FAULTS = ("illegal", "wrong", "failed")
_STYLES = {
    **dict.fromkeys(_FAULTS, "bad"),
    "undecided": "warning",
    "tested": "warning",
    "unknown": "faint",
}


def overview(report: Report) -> str:
    done = report.done
    steps = counted(sum(len(entry.steps) for entry in done), "step")
    parts = [
        f"{counted(len(report.entries), 'pair')}, {steps}{' with --exact' * report.exact}",
        f"{sum(entry.is_shortest for entry in done):,} proved shortest",
    ]
    others = (*_FAULTS, "tested")
    parts += (f"{report.count(own):,} {own}" for own in others if report.count(own))
    return ", ".join(parts) + "." + "".join(f" {caveat}" for caveat in caveats(report))


def caveats(report: Report) -> Iterator[str]:
    if report.missing:
        yield f"The run was interrupted, with {counted(report.missing, 'pair')} left to do."
    if report.unpaired:
        yield f"Left out: {counted(len(report.unpaired), 'file')} in no pair."
    if any(count > MOST_CONTRASTED for count in Counter(e.kernel for e in report.done).values()):
        yield f"Only the first {MOST_CONTRASTED} targets of a kernel are compared with each other."


def first_line(error: str) -> str:
    return error.partition("\n")[0]


def kinds_text(entry: Entry) -> str:
    return ", ".join(
        f"{kind}×{count}" if count > 1 else kind for kind, count in entry.kinds.items()
    )


def _lengths(entry: Entry) -> tuple[int | None, int | None]:
    return (None, None) if entry.error else (len(entry.steps), entry.lower_bound)


def _pairs_table(report: Report) -> Table:
    header = ("kernel", "target", "steps", "bound", "legality", "parallel", "ms", "steps by kind")
    rows: list[Sequence[Cell]] = []
    for e in report.entries:
        figures = (*_lengths(e), e.verdict, e.parallel_gained)
        milliseconds = round(e.seconds * 1000)
        rows.append((e.kernel, e.target, *figures, milliseconds, kinds_text(e)))
    return Table("Pairs", header, rows)


def _changes_table(report: Report) -> Table:
    rows = [
        (e.kernel, e.target, f"{statements}: {changes}")
        for e in report.entries
        for statements, changes in summary_lines(e.summary)
    ]
    return Table("Changes", ("kernel", "target", "what became of each nest"), rows)


def _targets_table(report: Report) -> Table:
    rows = [
        (
            target,
            len(entries),
            sum(len(entry.steps) for entry in entries),
            sum(entry.lower_bound for entry in entries),
            sum(entry.verdict == "illegal" for entry in entries),
            sum(entry.parallel_gained or 0 for entry in entries),
        )
        for target, entries in report.by_target().items()
    ]
    return Table("Totals", ("target", "pairs", "steps", "bound", "illegal", "parallel"), rows)


def _agreement_table(report: Report) -> Table:
    def where(contrasts: list[Contrast]) -> str:
        parting = [contrast for contrast in contrasts if not contrast.agree]
        if len({entry.kernel for entry in report.entries}) == 1:
            return contrasts[0].difference
        return listing(contrast.kernel for contrast in parting) if parting else ""

    rows = [
        (*targets, sum(c.agree for c in group), sum(not c.agree for c in group), where(group))
        for targets, group in report.by_two_targets().items()
    ]
    return Table("Agreement", ("target", "other target", "agree", "part", "where they part"), rows)


def _tables(report: Report) -> Iterator[Table]:
    yield _pairs_table(report)
    if (changes := _changes_table(report)).rows:
        yield changes
    if len(report.by_target()) < len(report.done):
        yield _targets_table(report)
    if report.contrasts:
        yield _agreement_table(report)


def _problems(report: Report) -> Iterator[tuple[str, str]]:
    for entry in report.entries:
        if problem := entry.problem:
            verdict = "failed" if entry.verdict == "failed" else f"is {entry.verdict}"
            problem = problem.replace("the target is wrong: ", "", 1)
            yield f"{entry.kernel}, {entry.target} {verdict}", first_line(problem)


def _assumed(report: Report) -> Iterator[str]:
    """What the verdicts "legal" rest on, kernel by kernel."""
    by_kernel: dict[str, dict[str, None]] = {}
    for entry in (entry for entry in report.entries if entry.legality.legal):
        for assumption in entry.legality.assumptions:
            by_kernel.setdefault(entry.kernel, {})[str(assumption)] = None
    return (f"{kernel}: assuming that {'; that '.join(own)}" for kernel, own in by_kernel.items())


_KEY = "bound: no script is shorter. parallel: loops that became parallel."


def text(report: Report, stream: TextIO) -> str:
    """The tables in the width and the colours that suit the stream."""
    screen = console(stream)
    with screen.capture() as captured:
        _print(report, screen)
    return "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines())


def _print(report: Report, screen: Console) -> None:
    screen.print(Text.assemble((f"{printable(report.title)}: ", "title"), overview(report)))
    for table in _tables(report):
        table = _under_kernels(table) if table.header[0] == "kernel" else table
        screen.print()
        screen.print(_rich_table(table, screen.width))
    screen.print()
    for line in (_KEY, *_assumed(report)):
        screen.print(printable(line), style="faint")
    for subject, cause in _problems(report):
        screen.print(Text.assemble("\n", (f"{printable(subject)}: ", "bad"), printable(cause)))


def _under_kernels(pairs: Table) -> Table:
    """The table with a line for each kernel in place of its column, which leaves room at 80."""
    rows: list[Sequence[Cell]] = []
    for kernel, own in groupby(pairs.rows, key=lambda row: row[0]):
        rows.append((kernel, *[""] * (len(pairs.header) - 2)))
        rows += [(f"  {target}", *rest) for _, target, *rest in own]
    return Table(pairs.title, ("pair", *pairs.header[2:]), rows)


def _rich_table(table: Table, width: int) -> RichTable:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for k, name in enumerate(table.header):
        # The last column is prose and gives way first; names are folded only if they are long.
        is_last = k == len(table.header) - 1
        longest = max(len(cell_text(row[k])) for row in (table.header, *table.rows))
        shown.add_column(
            name,
            justify="right" if table.is_numeric(k) else "left",
            overflow="fold",
            width=None if is_last or width < 80 else min(longest, width // 4),
        )
    for row in table.rows:
        shown.add_row(*(Text(cell, _STYLES.get(cell, "")) for cell in map(cell_text, row)))
    return shown


def markdown(report: Report) -> str:
    parts = [f"# {markdown_text(report.title)}\n", f"{overview(report)}\n"]
    for table in _tables(report):
        parts += [f"## {table.title}\n", table.markdown()]
    parts.append(f"{_KEY}\n")
    if assumed := [markdown_text(line) for line in _assumed(report)]:
        parts += ["## Assumptions\n", "".join(f"- {line}\n" for line in assumed)]
    if problems := [markdown_text(": ".join(problem)) for problem in _problems(report)]:
        parts += ["## Problems\n", "".join(f"- {problem}\n" for problem in problems)]
    return "\n".join(parts)


def latex(report: Report) -> str:
    head = f"% {latex_text(report.title)}: {overview(report)}\n% Needs \\usepackage{{booktabs}}.\n"
    return "\n".join([head, *(table.latex() for table in _tables(report))])


def csv(report: Report) -> str:
    """A row for each pair, with the same columns whatever the pairs are."""
    header = ["kernel", "target", "steps", "lower_bound", "legality", "parallel_gained"]
    header += ["parallel_lost", "seconds", *KINDS[:_MOVES], "agrees_with", "script", "error"]
    header += [*KINDS[_MOVES:_PACKS], "assumptions", "summary", *KINDS[_PACKS:]]
    agreeing = _agreeing_targets(report)
    rows: list[Sequence[Cell]] = []
    for e in report.entries:
        figures = (
            *_lengths(e),
            e.verdict,
            e.parallel_gained,
            len(e.effects.ceased_parallel) if e.effects else None,
        )
        kinds = [None if e.error else e.kinds.get(kind, 0) for kind in KINDS]
        lists = ("; ".join(map(str, items)) for items in (agreeing[e.kernel, e.target], e.steps))
        row: list[Cell] = [e.kernel, e.target, *figures, e.seconds, *kinds[:_MOVES], *lists]
        assumed = "; ".join(map(str, e.legality.assumptions))
        changed = " | ".join(str(nest) for nest in e.summary if nest.changes)
        row += (first_line(e.error and e.problem), *kinds[_MOVES:_PACKS], assumed, changed)
        rows.append((*row, *kinds[_PACKS:]))
    return Table("Pairs", header, rows).csv()


def _agreeing_targets(report: Report) -> dict[tuple[str, str], list[str]]:
    others: dict[tuple[str, str], list[str]] = {(e.kernel, e.target): [] for e in report.entries}
    for contrast in report.contrasts:
        if contrast.agree:
            others[contrast.kernel, contrast.first].append(contrast.second)
            others[contrast.kernel, contrast.second].append(contrast.first)
    return others


def as_json(report: Report) -> dict[str, Any]:
    return {
        "version": JSON_VERSION,
        "exact": report.exact,
        "missing": report.missing,
        "unpaired": list(report.unpaired),
        "pairs": [_entry_json(entry) for entry in report.entries],
        "comparisons": [_contrast_json(contrast) for contrast in report.contrasts],
    }


def _contrast_json(contrast: Contrast) -> dict[str, Any]:
    return {
        "kernel": contrast.kernel,
        "targets": [contrast.first, contrast.second],
        "agree": contrast.agree,
        "difference": contrast.difference,
        "differences": list(contrast.differences),
    }


def _entry_json(entry: Entry) -> dict[str, Any]:
    names: dict[str, Any] = {"kernel": entry.kernel, "target": entry.target}
    names["seconds"] = round(entry.seconds, 4)
    if entry.run and entry.run.agrees is not None:
        names["native"] = {"agrees": entry.run.agrees, "message": entry.run.message}
    if entry.mismatch:
        return names | wrong_json(entry.mismatch)
    if entry.verdict == "failed":
        return names | {"error": entry.problem}
    verdict = legality_json(entry.legality, entry.effects) | {"legality": entry.verdict}
    if entry.verdict == "wrong":
        verdict |= {"legal": False, "proved": False, "reason": "differs"}
    if entry.error:
        told = (
            {"summary": summary_json(entry.summary), "fit": "none"} if entry.fit == "none" else {}
        )
        return names | {
            "script": None,
            **told,
            **verdict,
            "notes": [*dict.fromkeys((*entry.notes, entry.error))],
        }
    return names | {
        "summary": summary_json(entry.summary),
        "script": [str(step) for step in entry.steps],
        "fit": str(entry.fit),
        "schedule": str(entry.end),
        "steps_by_kind": entry.kinds,
        "lower_bound": entry.lower_bound,
        "same_order": entry.same_order,
        **verdict,
        "notes": list(entry.notes),
    }
