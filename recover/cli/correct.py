"""Make TARGET, or a script, legal by adding the smallest shifts and skews.

The added steps are marked with +. If there is no such repair, show a broken
dependence and exit with status 1.

examples:
  recover correct jacobi-1d.c --script 'Fuse([0, 0])'
  recover correct kernel.c target.txt --format script > legal.txt
"""

import argparse

from recover.api.changes import load_changes
from recover.api.correct import Correction, correct_pair
from recover.cli.arguments import add_read_options, add_timeout
from recover.cli.output import add_output, emit_json, emit_scripts, emit_text, note
from recover.cli.targets import add_change, inputs_of, telling_outcomes
from recover.report.legality import add_correction, correction_json
from recover.support.errors import CheckFailedError


def configure(parser: argparse.ArgumentParser) -> None:
    add_change(parser)
    add_output(parser, "json", "script")
    add_timeout(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    with telling_outcomes(arguments, inputs := inputs_of(arguments)):
        corrections = [correct_pair(pair) for pair in load_changes(*inputs)]
    note(*(message for correction in corrections for message in correction.notes))
    if arguments.format == "json":
        emit_json(arguments, [correction_json(correction) for correction in corrections])
    elif arguments.format == "script":
        emit_scripts(arguments, [(each.kernel.name, _script(each)) for each in corrections])
    else:
        emit_text(arguments, add_correction, corrections)
    return 0 if all(correction.script is not None for correction in corrections) else 1


def _script(correction: Correction) -> str:
    if correction.script is None:
        raise CheckFailedError(f"found no repair by shifts and skews: {correction.violations[0]}")
    lines = str(correction.script).splitlines()
    for position in correction.added:
        lines[position - len(correction.script)] += "  # added"
    return "\n".join(lines)
