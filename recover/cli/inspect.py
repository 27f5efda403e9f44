"""Show what SOURCE holds: its loops, statements, arrays and dependences, which
loops are parallel, and which bands can be tiled.

examples:
  recover inspect kernel.c
  recover inspect kernel.scop --format json
"""

import argparse
import json

from recover.api.inputs import load_kernels
from recover.api.inspect import inspect
from recover.cli.arguments import (
    add_output,
    add_read_options,
    emit,
    page_for,
    read_options,
    text_of,
)
from recover.report.inspection import add_inspection, inspection_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a kernel or a schedule, in any notation")
    parser.add_argument("--format", choices=("text", "json"), default="text",
                        help="for people (default) or for programs")  # fmt: skip
    add_output(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    kernels = load_kernels(text_of(arguments.source), read_options(arguments))
    inspections = [inspect(kernel) for kernel in kernels]
    if arguments.format == "json":
        documents = [inspection_json(found) for found in inspections]
        emit(arguments, json.dumps(documents if documents[1:] else documents[0], indent=2) + "\n")
    else:
        page = page_for(arguments)
        for found in inspections:
            page.gap()
            add_inspection(page, found)
        emit(arguments, str(page))
    return 0
