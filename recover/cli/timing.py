"""The options of the commands that time a kernel."""

import argparse
import re

from recover.api.profile import REPEATS, TimingOptions
from recover.cli.arguments import positive_integer
from recover.model.errors import InputError
from recover.system.tools import words_of


def add_timing_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("timing")
    group.add_argument("--size", action="append", default=[], metavar="[NAME=]N",
                       help="the value of a parameter, or of all; may be repeated")  # fmt: skip
    group.add_argument("--cc", metavar="COMMAND", help="the C compiler (default: $CC, or cc)")
    group.add_argument("--cflags", default="-O3 -march=native", metavar="FLAGS",
                       help="its flags (default: '%(default)s')")  # fmt: skip
    group.add_argument("--threads", type=positive_integer, default=1, metavar="N",
                       help="run the outermost parallel loops on N threads")  # fmt: skip
    group.add_argument("--repeats", type=positive_integer, default=REPEATS, metavar="N",
                       help="rounds of interleaved runs (default: %(default)s)")  # fmt: skip
    group.add_argument("--timeout", type=float, default=TimingOptions.timeout, metavar="SECONDS",
                       help="when one run counts as hung (default: %(default)g)")  # fmt: skip


def timing_options(arguments: argparse.Namespace, parameters: tuple[str, ...]) -> TimingOptions:
    common: dict[str, int] = {}
    named: dict[str, int] = {}
    for word in (part for words in arguments.size for part in words.split(",")):
        size = re.fullmatch(r"\s*(?:(\w+)\s*=\s*)?(-?[0-9]{1,10})\s*", word)
        if size is None:
            raise InputError(f"cannot read the size {word!r}; write N=1000, or 1000 for all")
        if size[1]:
            named[size[1]] = int(size[2])
        else:
            common = dict.fromkeys(parameters, int(size[2]))
    sizes = {name: value for name, value in common.items() if name not in named} | named
    flags = words_of(arguments.cflags, "the flags")
    return TimingOptions(sizes, arguments.cc, flags, arguments.threads, arguments.timeout)
