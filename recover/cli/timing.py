"""The options of the commands that time a kernel."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

from recover.api.profile import REPEATS, TimingOptions
from recover.cli.arguments import positive_integer, sizes_in
from recover.cli.output import note
from recover.support.errors import InputError
from recover.system.tools import words_of

_FLAGS = "-O3 -march=native"


def add_timing_options(parser: argparse.ArgumentParser) -> None:
    group = add_conditions(parser, "run the outermost parallel loops on N threads")
    group.add_argument("--repeats", type=positive_integer, default=REPEATS, metavar="N",
                       help="rounds of interleaved runs (default: %(default)s)")  # fmt: skip
    group.add_argument("--timeout", type=float, default=TimingOptions.timeout, metavar="SECONDS",
                       help="when one run counts as hung (default: %(default)g)")  # fmt: skip


def add_conditions(parser: argparse.ArgumentParser, threads: str) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("timing")
    group.add_argument("--size", action="append", default=[], metavar="[NAME=]N",
                       help="the value of a parameter, or of all; may be repeated")  # fmt: skip
    group.add_argument("--cc", metavar="COMMAND",
                       help=f"the C compiler (default: $CC, or cc), whose --cflags are by"
                            f" default '{_FLAGS}'")  # fmt: skip
    group.add_argument("--threads", type=positive_integer, default=1, metavar="N", help=threads)
    parser.set_defaults(timeout=TimingOptions.timeout)
    return group


def add_store(group: "argparse._ArgumentGroup") -> None:
    where = group.add_mutually_exclusive_group()
    where.add_argument("--store", default=".", metavar="PATH",
                       help="a file or a folder for the trials (default: .)")  # fmt: skip
    where.add_argument("--no-store", action="store_true", help="neither store nor resume")


@contextmanager
def storing(arguments: argparse.Namespace) -> Iterator[str | None]:
    """Where trials go. A run that is interrupted says that they are kept."""
    try:
        yield None if arguments.no_store else arguments.store
    except KeyboardInterrupt:
        if not arguments.no_store:
            note("the finished trials are stored; run the same command to resume")
        raise


def timing_options(
    arguments: argparse.Namespace, parameters: tuple[str, ...] | None
) -> TimingOptions:
    """Without `parameters`, one size for all does not go with named ones."""
    named = dict(sizes_in(arguments.size))
    common = named.pop("", None)
    sizes: dict[str, int] | int = named
    if common is not None and parameters is not None:
        sizes = {name: common for name in parameters if name not in named} | named
    elif common is not None and named:
        raise InputError("give one --size for all, or each size by its name")
    elif common is not None:
        sizes = common
    flags = words_of(_FLAGS if arguments.cflags is None else arguments.cflags, "the flags")
    return TimingOptions(sizes, arguments.cc, flags, arguments.threads, arguments.timeout)
