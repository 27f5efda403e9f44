"""Add what TARGET or a script does to SOURCE to a library of scripts.

'recover optimize --library DIR' then tries it on nests that are like those of
SOURCE. The change must be legal. Nothing is compiled, so no gain is recorded.

examples:
  recover learn kernel.c expert.c --library scripts
  recover learn kernel.c --script steps.txt --library scripts
"""

import argparse

from recover.api.learn import learn
from recover.cli.arguments import add_read_options, add_timeout
from recover.cli.output import add_output, emit, note
from recover.cli.targets import add_change, add_scheduler_options, inputs_of
from recover.report.console import printable
from recover.support.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    add_change(parser)
    parser.add_argument("--library", metavar="DIR", help="the folder to save in")
    add_output(parser)
    add_scheduler_options(parser)
    add_timeout(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.library is None:
        raise InputError("name the folder to save in with --library")
    source, target, script, options = inputs_of(arguments)
    paths = learn(source, target, script=script, library=arguments.library, options=options)
    if not paths:
        note("no loop changes, so there is nothing to learn")
    emit(arguments, "".join(f"{printable(str(path))}\n" for path in paths))
    return 0
