"""Replay SCRIPT on SOURCE, and write the schedule that results.

- is standard input. An illegal result is written too, with a note that says so.

examples:
  recover apply kernel.scop steps.txt --to openscop
  recover apply kernel.c 'Tile([0], [32, 32])' --to c
  recover diff kernel.c pluto.log --format script | recover apply kernel.c -
"""

import argparse

from recover.api.inputs import load_kernel
from recover.cli.arguments import (
    add_output,
    add_read_options,
    emit,
    note,
    one_standard_input,
    read_options,
    script_of,
    text_of,
)
from recover.formats import notations
from recover.formats.notations import WRITABLE
from recover.model.errors import InputError, UndecidedError
from recover.model.kernel import Kernel
from recover.model.schedule import Schedule
from recover.model.script import Script


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="the schedule to start from")
    parser.add_argument("script", metavar="SCRIPT", help="a file of steps, or the steps themselves")
    parser.add_argument("--to", choices=WRITABLE, default="text", metavar="NOTATION",
                        help=f"one of {', '.join(WRITABLE)} (default: text)")  # fmt: skip
    parser.add_argument("--openmp", action="store_true",
                        help="with --to c, mark the outermost parallel loops")  # fmt: skip
    add_output(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    one_standard_input(arguments.source, arguments.script)
    source, options = text_of(arguments.source), read_options(arguments)
    if arguments.openmp and arguments.to != "c":
        raise InputError("--openmp is an option of --to c")
    kernel = load_kernel(source, options)
    schedule = Script.read(script_of(arguments.script)).apply(kernel.schedule)
    emit(arguments, _written(kernel, schedule, arguments.to, arguments.openmp))
    _warn_if_illegal(kernel, schedule)
    return 0


def _written(kernel: Kernel, schedule: Schedule, notation: str, openmp: bool) -> str:
    if not openmp:
        return notations.write(kernel, schedule, notation)
    from recover.formats import c

    return c.write(kernel, schedule, openmp=True)


def _warn_if_illegal(kernel: Kernel, schedule: Schedule) -> None:
    if not kernel.has_accesses:
        return
    from recover.analysis.dependences import Dependences

    try:
        if violation := next(Dependences(kernel).violations(schedule), None):
            note(f"the result is illegal: {violation}; 'recover correct' looks for a repair")
    except UndecidedError as error:
        note(f"the result may be illegal: {error}")
