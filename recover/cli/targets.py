"""The ways in which a command can be told its target: a file, a script, or isl's scheduler."""

import argparse

from recover.api.inputs import load_kernels, load_pairs
from recover.api.matching import Pair
from recover.cli.arguments import one_standard_input, read_options, script_of, text_of
from recover.model.errors import InputError
from recover.model.script import Script


def add_scheduler_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("scheduling, in place of TARGET")
    group.add_argument("--scheduler", choices=("isl", "feautrier"),
                       help="isl's variant of Pluto, or Feautrier's algorithm")  # fmt: skip
    group.add_argument("--fusion", choices=("smart", "max", "none"),
                       help="how far the scheduler fuses loops (default: smart)")  # fmt: skip
    group.add_argument("--tile", type=int, metavar="N",
                       help="tile the scheduler's permutable bands by N")  # fmt: skip


def pairs_of(arguments: argparse.Namespace) -> list[Pair]:
    """A pair for each SCoP of `arguments.source`, with `arguments.target` or the scheduler."""
    check_target_options(arguments)
    source, options = text_of(arguments.source), read_options(arguments)
    if arguments.scheduler is None:
        target = None if arguments.target is None else text_of(arguments.target)
        return load_pairs(source, target, options)
    from recover.api.scheduler import Scheduler, scheduled_pair

    scheduler = Scheduler(arguments.scheduler, arguments.fusion or "smart", arguments.tile)
    return [scheduled_pair(kernel, scheduler) for kernel in load_kernels(source, options)]


def pair_of(arguments: argparse.Namespace) -> Pair:
    """Like `pairs_of`, for a command that takes one SCoP."""
    first, *others = pairs_of(arguments)
    if others:
        names = ", ".join(pair.kernel.name for pair in (first, *others))
        raise InputError(f"there are {len(others) + 1} SCoPs ({names}); pick one with --scop")
    return first


def check_target_options(arguments: argparse.Namespace) -> None:
    script = getattr(arguments, "script", None)
    ways = {"TARGET": arguments.target, "--script": script, "--scheduler": arguments.scheduler}
    given = [way for way, value in ways.items() if value is not None]
    if len(given) > 1:
        raise InputError(f"give {given[0]} or {given[1]}, not both")
    if arguments.scheduler is None and (arguments.fusion or arguments.tile is not None):
        raise InputError("--fusion and --tile are options of --scheduler, which is missing")
    one_standard_input(arguments.source, arguments.target, script)


def add_change(parser: argparse.ArgumentParser) -> None:
    """SOURCE, and TARGET or `--script`."""
    parser.add_argument("source", metavar="SOURCE", help="the kernel, or a dump with both sides")
    parser.add_argument("target", metavar="TARGET", nargs="?", help="the transformed schedule")
    parser.add_argument("--script", metavar="FILE",
                        help="in place of TARGET: a file of steps, or the steps")  # fmt: skip


def changes_of(arguments: argparse.Namespace) -> list[tuple[Pair, Script | None]]:
    """Each SCoP's pair, and the script if that is how the target was given."""
    if arguments.script is None:
        return [(pair, None) for pair in pairs_of(arguments)]
    from recover.api.verify import load_change

    check_target_options(arguments)
    source, script = text_of(arguments.source), script_of(arguments.script)
    return [load_change(source, None, script, read_options(arguments))]
