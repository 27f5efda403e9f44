"""Write the script from SOURCE to TARGET, or a given one, for another tool.

--to transform writes one MLIR module: the kernel and a transform sequence.
  --ops upstream      stock ops, which mlir-opt --transform-interpreter runs
  --ops polymorphous  PolyMorphous's transform.validator ops
  --ops recover       one op per step, for every script; 'recover apply' runs it
--to irdl writes the file by which mlir-opt verifies the last of these.
--to clay writes a Clay script.

It exits with 1 if the target is illegal, or if a step cannot be expressed.

examples:
  recover export kernel.c pluto.log | mlir-opt --transform-interpreter
  recover export kernel.c --script 'Tile([0], [32, 32])' --ops recover
  recover export kernel.scop pluto.scop --to clay
"""

import argparse

from recover.api.changes import load_change
from recover.api.export import (
    LANGUAGES,
    OP_SETS,
    Export,
    dialect_of,
    export_script,
    export_target,
    irdl,
)
from recover.cli.arguments import (
    add_read_options,
    add_search_options,
    add_timeout,
)
from recover.cli.destination import check_output
from recover.cli.output import add_output, emit, note
from recover.cli.targets import add_scheduler_options, inputs_of, telling_outcomes
from recover.support.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", nargs="?", help="the kernel to start from")
    parser.add_argument("target", metavar="TARGET", nargs="?", help="the schedule to reach")
    parser.add_argument("--script", metavar="FILE",
                        help="in place of TARGET: a file of steps, or the steps")  # fmt: skip
    parser.add_argument("--to", choices=(*LANGUAGES, "irdl"), default="transform",
                        help="the language to write (default: transform)")  # fmt: skip
    parser.add_argument("--ops", choices=OP_SETS, help="the set of ops (default: upstream)")
    parser.add_argument("--force", action="store_true", help="export an illegal target too")
    add_output(parser)
    add_search_options(parser)
    add_scheduler_options(parser)
    add_timeout(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    check_output(arguments, "clay" if arguments.to == "clay" else "module")
    if arguments.to == "irdl":
        emit(arguments, _irdl(arguments))
        return 0
    exported = _exported(arguments)
    note(*exported.notes)
    emit(arguments, exported.text)
    return 0


def _irdl(arguments: argparse.Namespace) -> str:
    inputs = arguments.source, arguments.script, arguments.scheduler
    if any(inputs) or arguments.ops not in (None, "recover"):
        raise InputError("--to irdl defines the ops of --ops recover, and takes no input")
    return irdl()


def _exported(arguments: argparse.Namespace) -> Export:
    dialect = dialect_of(arguments.to, arguments.ops)
    if arguments.source is None:
        raise InputError("SOURCE is missing")
    inputs = inputs_of(arguments)
    if arguments.script is None:
        with telling_outcomes(arguments, inputs):
            pair = load_change(*inputs)
            return export_target(pair, dialect, arguments.force, arguments.exact, arguments.effort)
    if arguments.exact or arguments.effort > 1:
        raise InputError("--exact and --effort are for finding a script, and --script gives one")
    return export_script(
        inputs.source,
        script=inputs.script,
        to=arguments.to,
        ops=arguments.ops,
        force=arguments.force,
        options=inputs.options,
    )
