"""Find the shortest script of loop transformations from SOURCE to TARGET, and
prove it with isl.

Each file may be in any notation, which is found from its content; - is
standard input. If the source has array accesses, the target's legality is
checked too. An illegal target is reported, and the exit status is still 0.

examples:
  recover diff kernel.c pluto.log
  recover diff kernel.c pluto.log --stages
  recover diff before.jscop after.jscop --format json
  recover diff kernel.c.graphite
  recover diff kernel.c --scheduler isl --tile 32
"""

import argparse
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from recover.api.diff import Diff, diff_pair
from recover.api.inputs import load_stages
from recover.api.matching import Pair
from recover.cli.arguments import add_read_options, add_search_options, read_options, texts_of
from recover.cli.output import add_output, emit_json, emit_scripts, emit_text, note
from recover.cli.targets import add_scheduler_options, check_target_options, pairs_of
from recover.model.errors import InputError
from recover.model.kernel import Kernel
from recover.report.console import Page
from recover.report.diff import Legality, add_diff, as_json


class _Section(NamedTuple):
    stage: str
    result: Diff
    legality: Legality

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.result.kernel.name, self.stage)))

    def as_json(self) -> dict[str, Any]:
        return as_json(self.result, self.legality) | ({"stage": self.stage} if self.stage else {})


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE",
                        help="the original schedule, or a dump that holds both")  # fmt: skip
    parser.add_argument("target", metavar="TARGET", nargs="?", help="the transformed schedule")
    parser.add_argument("--trace", action="store_true", help="show the schedule after each step")
    parser.add_argument("--stages", action="store_true",
                        help="a script from each stage of a log to the next")  # fmt: skip
    add_output(parser, "json", "script")
    search = add_search_options(parser)
    search.add_argument("--legal-steps", action="store_true",
                        help="keep the schedule legal after every step")  # fmt: skip
    add_scheduler_options(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.trace and arguments.format != "text":
        raise InputError(f"--trace is for --format text, not {arguments.format}")
    sections = list(_sections(arguments))
    note(*(message for section in sections for message in section.result.notes))
    if arguments.format == "json":
        emit_json(arguments, [section.as_json() for section in sections], arguments.stages)
    elif arguments.format == "script":
        _note_illegal(sections)
        emit_scripts(arguments, [(section.title, section.result.script) for section in sections])
    else:
        emit_text(arguments, partial(_add_section, trace=arguments.trace), sections)
    return 0


def _sections(arguments: argparse.Namespace) -> Iterator[_Section]:
    last_legal: dict[str, Kernel] = {}
    for stage, pair in _pairs(arguments):
        result = _diff(pair, arguments)
        # After an illegal stage, its order is no standard for the next.
        standard = last_legal.pop(pair.kernel.name, pair.kernel)
        legality = Legality.of(standard, result.end)
        if stage and legality.verdict != "legal":
            last_legal[pair.kernel.name] = standard
        yield _Section(stage, result, legality)


def _pairs(arguments: argparse.Namespace) -> list[tuple[str, Pair]]:
    if not arguments.stages:
        return [("", pair) for pair in pairs_of(arguments)]
    check_target_options(arguments)
    if arguments.scheduler:
        raise InputError("--stages reads a log, and --scheduler writes none; give one of them")
    return load_stages(*texts_of(arguments.source, arguments.target), read_options(arguments))


def _diff(pair: Pair, arguments: argparse.Namespace) -> Diff:
    if not arguments.legal_steps:
        return diff_pair(pair, exact=arguments.exact, effort=arguments.effort)
    from recover.api.legal_steps import legal_steps_pair

    return legal_steps_pair(pair, exact=arguments.exact, effort=arguments.effort)


def _add_section(page: Page, section: _Section, trace: bool) -> None:
    add_diff(page, section.result, section.legality, title=section.title, trace=trace)


def _note_illegal(sections: list[_Section]) -> None:
    for section in sections:
        if section.legality.witness:
            where = f" of {section.title}" if sections[1:] else ""
            note(f"the target{where} is illegal: {section.legality.witness}")
