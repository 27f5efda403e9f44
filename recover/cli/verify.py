"""Check that TARGET, or the result of a script, keeps every dependence of SOURCE.

If it does not, show two instances that run in the wrong order and the step from
which they do, and exit with status 1.

examples:
  recover verify kernel.c pluto.log
  recover verify kernel.c --script 'Tile([0], [32, 32])'
  recover verify kernel.c --scheduler isl --tile 32 --native
"""

import argparse

from recover.api.changes import load_changes
from recover.api.verify import verify_pair
from recover.cli.arguments import add_read_options
from recover.cli.output import add_output, emit_json, emit_text, note
from recover.cli.targets import add_change, add_scheduler_options, inputs_of
from recover.report.legality import add_verdict, all_notes, verdict_json


def configure(parser: argparse.ArgumentParser) -> None:
    add_change(parser)
    parser.add_argument("--native", action="store_true",
                        help="also compile both with $CC, run them and compare")  # fmt: skip
    add_output(parser, "json")
    add_scheduler_options(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    pairs = load_changes(*inputs_of(arguments))
    verdicts = [verify_pair(pair, native=arguments.native) for pair in pairs]
    note(*(message for verdict in verdicts for message in all_notes(verdict)))
    if arguments.format == "json":
        emit_json(arguments, [verdict_json(verdict) for verdict in verdicts])
    else:
        emit_text(arguments, add_verdict, verdicts)
    return 0 if all(verdict.passed for verdict in verdicts) else 1
