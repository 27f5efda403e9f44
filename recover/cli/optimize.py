"""Search for faster loops, and write SOURCE with them in the place of its own.

Each candidate is proved legal, compiled and timed, and the file that is written
is run against SOURCE. If nothing measurably wins, SOURCE is given back. This
runs the code in SOURCE, and with --model sends its loops to that model.

With -o FILE.c the file goes there, and the script and its gain are printed.
Trials are stored as they finish: run the same command again to go on.

examples:
  recover optimize kernel.c -o fast.c --size n=2000 --threads 2
  recover optimize kernel.c --format script | recover export kernel.c --script -
  recover optimize kernel.c -o fast.c --library scripts --learn
"""

import argparse
import sys
import time

from recover.api.optimize import Optimization, PlanningOptions, optimize
from recover.cli.arguments import (
    add_extents,
    add_read_options,
    add_timeout,
    positive_integer,
    read_options,
    text_of,
)
from recover.cli.output import add_output, emit_file, emit_json, emit_scripts, emit_text, note
from recover.cli.progress import progress_bar
from recover.cli.timing import add_conditions, add_store, storing, timing_options
from recover.report.console import Page
from recover.report.optimize import add_optimization, optimization_json


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a file of C")
    add_output(parser, "c", "script", "json")
    parser.add_argument("--assume-no-overlap", action="store_true",
                        help="write no test that the arrays lie apart")  # fmt: skip
    _add_planning_options(parser.add_argument_group("planning"))
    add_extents(add_conditions(parser, "how many the new loops may use (default: 1)"))
    add_timeout(parser)
    add_read_options(parser)


def _add_planning_options(group: "argparse._ArgumentGroup") -> None:
    group.add_argument("--seconds", type=float, default=PlanningOptions.seconds,
                       help="for the whole run (default: %(default)s)")  # fmt: skip
    group.add_argument("--budget", type=positive_integer, metavar="TRIALS",
                       help="stop after so many, stored ones included")  # fmt: skip
    group.add_argument("--library", action="append", default=[], metavar="DIR",
                       help="a further folder of scripts that worked")  # fmt: skip
    group.add_argument("--no-shipped-library", action="store_true",
                       help="use none of the scripts that come with recover")  # fmt: skip
    group.add_argument("--learn", action="store_true",
                       help="save the winner in the first --library")  # fmt: skip
    group.add_argument("--model", metavar="NAME", help="also ask this language model for scripts")
    group.add_argument("--model-url", metavar="URL",
                       help="its address, as for OpenAI (default: $OPENAI_BASE_URL)")  # fmt: skip
    add_store(group)


def run(arguments: argparse.Namespace) -> int:
    planning = PlanningOptions(
        arguments.seconds,
        arguments.budget,
        arguments.library,
        not arguments.no_shipped_library,
        arguments.learn,
        arguments.model,
        arguments.model_url,
    )
    start, total = time.monotonic(), round(planning.seconds)
    with storing(arguments) as store, progress_bar("reading") as progress:
        result = optimize(
            text_of(arguments.source),
            planning=planning,
            timing=timing_options(arguments, None),
            assume_no_overlap=arguments.assume_no_overlap,
            extents=dict(arguments.extent),
            store=store,
            options=read_options(arguments),
            progress=lambda stage: progress(stage, int(time.monotonic() - start), total),
        )
    note(*result.notes)
    note(*(f"the trials are stored in {r.store}" for r in result.regions if r.store))
    note(*(f"learned {path}" for path in result.learned))
    _emit(arguments, result)
    return 0


def _emit(arguments: argparse.Namespace, result: Optimization) -> None:
    if arguments.format == "text":
        return emit_text(arguments, add_optimization, [result])
    if arguments.format == "json":
        return emit_json(arguments, [optimization_json(result)])
    try:
        if arguments.format == "script":
            emit_scripts(arguments, [(each.kernel.name, each.script) for each in result.regions])
        else:
            emit_file(arguments, result.text.encode(result.encoding, errors="replace"))
    finally:  # Should the disk be full, the script that is printed gives the file again.
        if stream := sys.stdout if arguments.output else sys.stderr:
            add_optimization(page := Page(stream), result)
            stream.write(str(page))
    return None
