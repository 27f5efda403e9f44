"""Diff many pairs, and write the comparison as tables or as an HTML page.

In a folder, each source is compared with the other files beside it. A source
is named after its folder (gemm/gemm.c), or source.*, or NAME.source.*.

The exit status is 2 if any pair failed; its row says why. After Ctrl-C the
report is still written, with the pairs that were done.

examples:
  recover report kernel.c pluto.log polly.jscop
  recover report polybench_targets -o report.html
  recover report polybench_targets --only 'pluto-*fuse' --format markdown
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from recover.cli.arguments import (
    add_output,
    add_read_options,
    add_search_options,
    emit,
    note,
    one_standard_input,
    positive_integer,
    read_options,
    text_of,
)
from recover.model.errors import InputError, Location
from recover.model.steps.phrases import listing
from recover.report import summary
from recover.report.comparison import Entry, Report, Settings, compare
from recover.report.console import console, counted
from recover.report.page import html
from recover.report.suite import Case, cases_of_files, cases_of_folders

_WRITERS = {
    "markdown": summary.markdown,
    "csv": summary.csv,
    "latex": summary.latex,
    "json": summary.as_json,
    "html": html,
}
_SUFFIXES = {".md": "markdown", ".tex": "latex", ".htm": "html"} | {f".{f}": f for f in _WRITERS}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH",
                        help="a source and its targets, a dump, or folders")  # fmt: skip
    parser.add_argument("--format", choices=("text", *_WRITERS), metavar="FORMAT",
                        help=f"text, {', '.join(_WRITERS)} (default: as -o ends)")  # fmt: skip
    add_output(parser)
    parser.add_argument("--title", help="the report's heading")
    parser.add_argument("--only", action="append", metavar="PATTERN",
                        help="only kernels, targets or kernel/target of this name")  # fmt: skip
    parser.add_argument("-j", "--jobs", type=positive_integer, metavar="N",
                        help="worker processes (default: one for each core)")  # fmt: skip
    parser.add_argument("--timeout", type=float, default=300, metavar="SECONDS",
                        help="the time limit for each pair (default: 300)")  # fmt: skip
    add_search_options(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    suffix = Path(arguments.output or "").suffix.lower()
    chosen = arguments.format or _SUFFIXES.get(suffix, "text")
    title, cases = _cases(arguments.paths)
    cases = _selected(cases, arguments.only)
    _check_writable(arguments.output)
    settings = Settings(
        arguments.exact, arguments.effort, read_options(arguments), chosen == "html"
    )
    done: dict[int, list[Entry]] = {}
    interruption = None
    try:
        _fill(done, cases, settings, arguments)
    except KeyboardInterrupt as stop:
        if not done:
            raise
        interruption = stop
        note(f"interrupted; writing the {len(done)} of {counted(len(cases), 'pair')} that are done")
    entries = [entry for index in sorted(done) for entry in done[index]]
    report = Report.of(arguments.title or title, entries, arguments.exact, len(cases) - len(done))
    _write(report, chosen, arguments)
    if interruption:
        raise interruption
    return 0 if len(report.done) == len(entries) else 2


def _cases(paths: Sequence[str]) -> tuple[str, list[Case]]:
    folders = [Path(path) for path in paths if os.path.isdir(path)]  # noqa: PTH112  Never raises.
    if not folders:
        one_standard_input(*paths)
        source, *targets = map(text_of, paths)
        cases = cases_of_files(source, targets)
        return cases[0].kernel, cases
    if len(folders) < len(paths):
        raise InputError("give either folders, or a source and its targets, but not both")
    cases, strays = cases_of_folders(folders)
    if strays:
        note(f"left out, for want of a source or a target: {listing(map(str, strays))}")
    return listing(folder.resolve().name for folder in folders), cases


def _selected(cases: list[Case], patterns: Sequence[str] | None) -> list[Case]:
    def matches(case: Case, pattern: str) -> bool:
        names = (case.kernel, case.label, f"{case.kernel}/{case.label}")
        return any(fnmatchcase(name, pattern) for name in names)

    for pattern in patterns or ():
        if not any(matches(case, pattern) for case in cases):
            known = listing(f"{case.kernel}/{case.label}" for case in cases)
            raise InputError(f"no pair matches {pattern!r}; there are {known}")
    return [case for case in cases if any(matches(case, p) for p in patterns or ["*"])]


def _check_writable(output: str | None) -> None:
    """Refuse a mistyped name now, and not once all the work is done."""
    if output is None or output == "-":
        return
    if Path(output).is_dir():
        raise InputError("cannot write it: it is a folder", Location(output))
    if not Path(output).parent.is_dir():
        raise InputError("cannot write it: its folder does not exist", Location(output))


def _fill(
    done: dict[int, list[Entry]],
    cases: Sequence[Case],
    settings: Settings,
    arguments: argparse.Namespace,
) -> None:
    columns = "diffing", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()
    is_quiet = not sys.stderr.isatty() or len(cases) == 1
    with (
        Progress(*columns, console=console(sys.stderr), transient=True, disable=is_quiet) as bar,
        closing(compare(cases, settings, arguments.jobs, arguments.timeout)) as results,
    ):
        task = bar.add_task("", total=len(cases))
        for index, entries in results:
            done[index] = entries
            bar.advance(task)


def _write(report: Report, chosen: str, arguments: argparse.Namespace) -> None:
    to_file = arguments.output not in (None, "-")
    if chosen == "text":
        screen = console(io.StringIO() if to_file else sys.stdout)
        with screen.capture() as captured:
            summary.print_text(report, screen)
        emit(arguments, "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()))
    else:
        emit(arguments, _WRITERS[chosen](report))
    if to_file:
        note(f"wrote {arguments.output}: {summary.overview(report)}")
    if to_file or chosen != "text":
        for entry in report.entries:
            if entry.error:
                note(f"{entry.kernel}, {entry.target} failed: {summary.first_line(entry.error)}")
