"""What the commands that time a kernel share: their options, and a progress bar."""

import argparse
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from recover.cli.arguments import positive_integer
from recover.codegen.timing import TimingOptions, words_of
from recover.model.errors import InputError, Location
from recover.report.console import console
from recover.tuning.bench import REPEATS, Progress, silently


def add_timing_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("timing")
    group.add_argument("--size", action="append", default=[], metavar="[NAME=]N",
                       help="the value of a parameter, or of all; may be repeated")  # fmt: skip
    group.add_argument("--cc", metavar="COMMAND", help="the C compiler (default: $CC, or cc)")
    group.add_argument("--cflags", default="-O3 -march=native", metavar="FLAGS",
                       help="its flags (default: --cflags='%(default)s')")  # fmt: skip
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


def check_output(arguments: argparse.Namespace) -> None:
    """Refuse now, and not after minutes of timing, a file that cannot be written."""
    if arguments.output not in (None, "-"):
        path = Path(arguments.output)
        if path.is_dir() or not path.parent.is_dir():
            cause = "it is a folder" if path.is_dir() else "its folder does not exist"
            raise InputError(f"cannot write it: {cause}", Location(arguments.output))


def format_of(arguments: argparse.Namespace) -> str:
    """`--format`, or else what the name of the output file suggests."""
    suffix = Path(arguments.output or "").suffix.lower()
    return str(arguments.format or {".html": "html", ".json": "json"}.get(suffix, "text"))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal. It is drawn only between runs, so that it takes no time from them."""
    if not sys.stderr.isatty():
        yield silently
        return
    from rich import progress as bars

    columns = "{task.description}", bars.BarColumn(), bars.MofNCompleteColumn()
    screen = console(sys.stderr)
    with bars.Progress(*columns, console=screen, transient=True, auto_refresh=False) as bar:
        task = bar.add_task("compiling the source", total=None)
        bar.refresh()

        def show(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done, total=total, refresh=True)

        yield show
