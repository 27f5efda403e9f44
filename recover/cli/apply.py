"""Replay SCRIPT on SOURCE, and write the schedule that results.

`-` is standard input.

examples:
  recover apply kernel.scop steps.txt --to openscop
  recover apply kernel.c 'Tile([0], [32, 32])' --to c
  recover diff kernel.c pluto.log --format script | recover apply kernel.c -
"""

import argparse

from recover.api.apply import apply
from recover.cli.arguments import (
    add_output,
    add_read_options,
    emit,
    one_standard_input,
    read_options,
    script_of,
    text_of,
)
from recover.formats.notations import WRITABLE


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="the schedule to start from")
    parser.add_argument("script", metavar="SCRIPT", help="a file of steps, or the steps themselves")
    parser.add_argument("--to", choices=WRITABLE, default="text", metavar="NOTATION",
                        help=f"one of {', '.join(WRITABLE)} (default: text)")  # fmt: skip
    add_output(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    one_standard_input(arguments.source, arguments.script)
    source, script = text_of(arguments.source), script_of(arguments.script)
    emit(arguments, apply(source, script, to=arguments.to, options=read_options(arguments)))
    return 0
