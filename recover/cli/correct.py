"""Make TARGET, or a script, legal by adding the smallest shifts and skews.

The added steps are marked with +. If there is no such repair, show a broken
dependence and exit with status 1.

examples:
  recover correct jacobi-1d.c --script 'Fuse([0, 0])'
  recover correct kernel.c target.txt --format script > legal.txt
"""

import argparse
import json

from recover.api.correct import Correction, correct_pair
from recover.cli.arguments import add_output, add_read_options, emit, note, page_for
from recover.cli.targets import add_change, changes_of
from recover.model.errors import CheckFailedError
from recover.report.legality import add_correction, correction_json


def configure(parser: argparse.ArgumentParser) -> None:
    add_change(parser)
    parser.add_argument("--format", choices=("text", "json", "script"), default="text",
                        help="for people (default), for programs, or the steps alone")  # fmt: skip
    add_output(parser)
    add_read_options(parser)
    parser.set_defaults(scheduler=None, fusion=None, tile=None)


def run(arguments: argparse.Namespace) -> int:
    corrections = [correct_pair(*change) for change in changes_of(arguments)]
    for message in dict.fromkeys(message for each in corrections for message in each.notes):
        note(message)
    if arguments.format == "json":
        documents = [correction_json(correction) for correction in corrections]
        emit(arguments, json.dumps(documents if documents[1:] else documents[0], indent=2) + "\n")
    elif arguments.format == "script":
        emit(arguments, "\n".join(_script(c, is_named=bool(corrections[1:])) for c in corrections))
    else:
        page = page_for(arguments)
        for correction in corrections:
            page.gap()
            add_correction(page, correction)
        emit(arguments, str(page))
    return 0 if all(correction.script is not None for correction in corrections) else 1


def _script(correction: Correction, is_named: bool) -> str:
    if correction.script is None:
        raise CheckFailedError(f"found no repair by shifts and skews: {correction.violations[0]}")
    lines = str(correction.script).splitlines()
    for position in correction.added:
        lines[position - len(correction.script)] += "  # added"
    return "".join(f"{line}\n" for line in [f"# {correction.kernel.name}"] * is_named + lines)
