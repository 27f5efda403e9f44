"""Compile and time SOURCE after each step, and show what each gains or costs.

For a TARGET, the steps are ordered so that each leaves a legal schedule. A
given script is taken as it is, and is not timed where it is illegal; the exit
status is 1 if its end cannot be timed. This runs the code in SOURCE.

examples:
  recover profile kernel.c pluto.log
  recover profile kernel.c --script steps.txt --size N=2000 --threads 4
  recover profile kernel.c --scheduler isl --tile 32 -o profile.html
"""

import argparse
import json

from recover.cli.arguments import add_output, add_read_options, emit, note, page_for
from recover.cli.targets import add_change, add_scheduler_options, changes_of, pair_of
from recover.cli.timing import (
    add_timing_options,
    check_output,
    format_of,
    progress_bar,
    timing_options,
)
from recover.report.profile import add_profile, profile_html, profile_json
from recover.tuning.profile import Profile, profile_pair


def configure(parser: argparse.ArgumentParser) -> None:
    add_change(parser)
    parser.add_argument("--format", choices=("text", "json", "html", "script"),
                        help="script is the best prefix (default: text)")  # fmt: skip
    add_output(parser)
    add_timing_options(parser)
    add_scheduler_options(parser)
    add_read_options(parser)


def run(arguments: argparse.Namespace) -> int:
    check_output(arguments)
    given = arguments.script is not None
    pair, script = changes_of(arguments)[0] if given else (pair_of(arguments), None)
    timing = timing_options(arguments, pair.source.parameters)
    with progress_bar() as progress:
        profile = profile_pair(
            pair, script, repeats=arguments.repeats, timing=timing, progress=progress
        )
    for message in profile.notes:
        note(message)
    emit(arguments, _written(profile, arguments))
    return 0 if profile.stages[-1].timing else 1


def _written(profile: Profile, arguments: argparse.Namespace) -> str:
    match format_of(arguments):
        case "json":
            return json.dumps(profile_json(profile), indent=2) + "\n"
        case "html":
            return profile_html(profile)
        case "script":
            return f"{profile.best_prefix}\n".lstrip()
    page = page_for(arguments)
    add_profile(page, profile)
    return str(page)
