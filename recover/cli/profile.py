"""Compile and time SOURCE after each step, and show what each gains or costs.

For a TARGET, the steps are ordered so that each leaves a legal schedule. A
given script is taken as it is, and is not timed where it is illegal; the exit
status is 1 if its end cannot be timed. This runs the code in SOURCE.

--format script writes the best prefix of the script.

examples:
  recover profile kernel.c pluto.log
  recover profile kernel.c --script steps.txt --size N=2000 --threads 4
  recover profile kernel.c --scheduler isl --tile 32 -o profile.html
"""

import argparse

from recover.api.changes import load_change
from recover.api.profile import profile_pair
from recover.cli.arguments import add_read_options
from recover.cli.output import add_output, emit, emit_json, emit_scripts, emit_text, note
from recover.cli.progress import progress_bar
from recover.cli.targets import add_change, add_scheduler_options, inputs_of, telling_outcomes
from recover.cli.timing import add_timing_options, timing_options
from recover.report.profile import add_profile, profile_html, profile_json


def configure(parser: argparse.ArgumentParser) -> None:
    add_change(parser)
    add_output(parser, "json", "html", "script")
    add_timing_options(parser)
    add_scheduler_options(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    with telling_outcomes(arguments, inputs := inputs_of(arguments)):
        pair = load_change(*inputs)
    timing = timing_options(arguments, pair.source.parameters)
    with progress_bar("compiling the source") as progress:
        profile = profile_pair(pair, repeats=arguments.repeats, timing=timing, progress=progress)
    note(*profile.notes)
    match arguments.format:
        case "json":
            emit_json(arguments, [profile_json(profile)])
        case "html":
            emit(arguments, profile_html(profile))
        case "script":
            emit_scripts(arguments, [(profile.kernel.name, profile.best_prefix)])
        case _:
            emit_text(arguments, add_profile, [profile])
    return 0 if profile.stages[-1].timing else 1
