"""Check that TARGET, or the result of a script, keeps every dependence of SOURCE.

If it does not, show two instances that run in the wrong order and the step from
which they do, and exit with status 1.

examples:
  recover verify kernel.c pluto.log
  recover verify kernel.c --script 'Tile([0], [32, 32])'
  recover verify kernel.c --scheduler isl --tile 32 --native
"""

import argparse
import json

from recover.api.verify import verify_pair
from recover.cli.arguments import add_output, add_read_options, emit, note, page_for
from recover.cli.targets import add_change, add_scheduler_options, changes_of
from recover.report.legality import add_verdict, verdict_json


def configure(parser: argparse.ArgumentParser) -> None:
    add_change(parser)
    parser.add_argument("--native", action="store_true",
                        help="also compile both with $CC, run them and compare")  # fmt: skip
    parser.add_argument("--format", choices=("text", "json"), default="text",
                        help="for people (default) or for programs")  # fmt: skip
    add_output(parser)
    add_scheduler_options(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    verdicts = [verify_pair(*change, native=arguments.native) for change in changes_of(arguments)]
    messages = [m for v in verdicts for m in (*v.notes, *(v.native.notes if v.native else ()))]
    for message in dict.fromkeys(messages):
        note(message)
    if arguments.format == "json":
        documents = [verdict_json(verdict) for verdict in verdicts]
        emit(arguments, json.dumps(documents if documents[1:] else documents[0], indent=2) + "\n")
    else:
        page = page_for(arguments)
        for verdict in verdicts:
            page.gap()
            add_verdict(page, verdict)
        emit(arguments, str(page))
    return 0 if all(verdict.passed for verdict in verdicts) else 1
