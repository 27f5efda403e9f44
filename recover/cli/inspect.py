"""Show what SOURCE holds: its loops, statements, arrays and dependences, which
loops are parallel, and which bands can be tiled.

examples:
  recover inspect kernel.c
  recover inspect kernel.scop --format json
"""

import argparse

from recover.api.inputs import load_kernels
from recover.api.inspect import inspect
from recover.cli.arguments import add_read_options, add_timeout, read_options, text_of
from recover.cli.output import add_output, emit_json, emit_text, note
from recover.report.inspection import add_inspection, inspection_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a kernel or a schedule, in any notation")
    add_output(parser, "json")
    add_timeout(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    kernels = load_kernels(text_of(arguments.source), read_options(arguments))
    inspections = [inspect(kernel) for kernel in kernels]
    note(*(message for kernel in kernels for message in kernel.notes))
    if arguments.format == "json":
        emit_json(arguments, [inspection_json(found) for found in inspections])
    else:
        emit_text(arguments, add_inspection, inspections)
    return 0
