"""Replay SCRIPT on SOURCE, and write the schedule that results.

- is standard input. An illegal result is written too, with a note that says
so. Without SCRIPT, SOURCE is an MLIR module with a transform sequence, whose
result is repaired if need be and by default written as MLIR.

examples:
  recover apply kernel.scop steps.txt --to openscop
  recover apply kernel.c 'Tile([0], [32, 32])' --to c --openmp
  recover diff kernel.c pluto.log --format script | recover apply kernel.c -
  recover apply module.mlir
"""

import argparse

from recover.api.apply import apply
from recover.cli.arguments import (
    add_read_options,
    one_standard_input,
    read_options,
    script_of,
    text_of,
)
from recover.cli.output import add_output, emit, ending, note
from recover.formats.notations import WRITABLE

_NOTATIONS = {".c": "c", ".isl": "isl", ".jscop": "jscop", ".mlir": "mlir", ".scop": "openscop"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="the schedule to start from")
    parser.add_argument("script", metavar="SCRIPT", nargs="?",
                        help="a file of steps, or the steps themselves")  # fmt: skip
    parser.add_argument("--to", choices=WRITABLE, metavar="NOTATION",
                        help=f"{', '.join(WRITABLE)} (default: as -o ends, or text)")  # fmt: skip
    parser.add_argument("--openmp", action="store_true",
                        help="with --to c, mark the outermost parallel loops")  # fmt: skip
    add_output(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    one_standard_input(arguments.source, arguments.script)
    applied = apply(
        text_of(arguments.source),
        None if arguments.script is None else script_of(arguments.script),
        to=arguments.to or _NOTATIONS.get(ending(arguments)),
        openmp=arguments.openmp,
        options=read_options(arguments),
    )
    note(*applied.notes)
    emit(arguments, applied.text)
    return 0
