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

from recover.cli.arguments import (
    add_read_options,
    add_search_options,
    one_standard_input,
    positive_integer,
    read_options,
    text_of,
)
from recover.cli.destination import check_output
from recover.cli.output import add_output, emit, emit_json, note
from recover.cli.progress import progress_bar
from recover.model.errors import InputError
from recover.model.steps.phrases import listing
from recover.report import summary
from recover.report.comparison import Entry, Report, Settings, compare
from recover.report.console import counted
from recover.report.page import html
from recover.report.suite import Case, cases_of_files, cases_of_folders

_WRITERS = {"markdown": summary.markdown, "csv": summary.csv, "latex": summary.latex, "html": html}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH",
                        help="a source and its targets, a dump, or folders")  # fmt: skip
    add_output(parser, "json", *_WRITERS)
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
    title, cases = _cases(arguments.paths)
    found = (side for case in cases for side in (case.source, case.target))
    check_output(
        arguments, "report", [*arguments.paths, *(str(s) for s in found if isinstance(s, Path))]
    )
    cases = _selected(cases, arguments.only)
    settings = Settings(
        arguments.exact, arguments.effort, read_options(arguments), arguments.format == "html"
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
    _write(report, arguments)
    if interruption:
        raise interruption
    return 2 if report.count("failed") else 0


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


def _fill(
    done: dict[int, list[Entry]],
    cases: Sequence[Case],
    settings: Settings,
    arguments: argparse.Namespace,
) -> None:
    with (
        progress_bar("diffing") as progress,
        closing(compare(cases, settings, arguments.jobs, arguments.timeout)) as results,
    ):
        progress("diffing", 0, len(cases))
        for index, entries in results:
            done[index] = entries
            progress("diffing", len(done), len(cases))


def _write(report: Report, arguments: argparse.Namespace) -> None:
    if arguments.format == "json":
        emit_json(arguments, [summary.as_json(report)])
    elif arguments.format == "text":
        emit(arguments, summary.text(report, io.StringIO() if arguments.output else sys.stdout))
    else:
        emit(arguments, _WRITERS[arguments.format](report))
    for entry in report.entries:
        note(*(f"{entry.kernel}, {entry.target}: {message}" for message in entry.notes))
        if entry.error and (arguments.output or arguments.format != "text"):
            failed = " failed" * (entry.mismatch is None)
            note(f"{entry.kernel}, {entry.target}{failed}: {summary.first_line(entry.error)}")
    if arguments.output:
        note(f"wrote {arguments.output}: {summary.overview(report)}")
