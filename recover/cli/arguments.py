"""Arguments that several commands share."""

import argparse
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress

from recover.cli.output import note
from recover.poly.scop.options import ReadOptions
from recover.support import limits
from recover.support.clock import TIMEOUT
from recover.support.errors import InputError, Text
from recover.system.files import decode, read_text


def add_read_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading")
    group.add_argument(
        "--scop", metavar="NAME", help="one of several SCoPs, by name or counting from 1"
    )
    group.add_argument(
        "--function", metavar="NAME", help="the function to read, or SOURCE's and TARGET's: f,g"
    )
    group.add_argument("-I", dest="include_dirs", action="append", default=[], metavar="DIR",
                       help="a folder for the C preprocessor to search")  # fmt: skip
    group.add_argument("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]",
                       help="a macro for the C preprocessor")  # fmt: skip
    group.add_argument("--cflags", metavar="FLAGS",
                       help="those with which C is compiled, such as -mavx2")  # fmt: skip
    group.add_argument("--assume", action="append", default=[], metavar="CONDITION",
                       help="a precondition on the sizes, such as 'n %% 4 == 0'")  # fmt: skip
    group.add_argument("--reassociate", action="store_true",
                       help="let reductions run in any order, and in parallel")  # fmt: skip


def read_options(arguments: argparse.Namespace) -> ReadOptions:
    flags: tuple[str, ...] = ()
    if arguments.cflags:
        from recover.system.tools import words_of

        flags = tuple(words_of(arguments.cflags, "the flags"))
    return ReadOptions(
        scop=arguments.scop,
        function=arguments.function,
        include_dirs=tuple(arguments.include_dirs),
        defines=tuple(arguments.defines),
        reassociate=arguments.reassociate,
        assume=tuple(arguments.assume),
        cflags=flags,
    )


def add_search_options(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("searching")
    group.add_argument("--exact", action="store_true",
                       help="reach the target entry for entry, not just its order")  # fmt: skip
    group.add_argument("--effort", type=positive_integer, default=1, metavar="N",
                       help="search N times as hard for a shorter script")  # fmt: skip
    return group


def add_timeout(parser: "argparse._ActionsContainer", for_programs: bool = False) -> None:
    default = f"{TIMEOUT:g} if TARGET is a program, else none" if for_programs else "none"
    parser.add_argument("--timeout", dest="time_limit", type=_seconds, metavar="SECONDS",
                        help=f"give up after this long (default: {default})")  # fmt: skip


def proof_seconds(arguments: argparse.Namespace, is_program: bool) -> float | None:
    """How long the search for a proof or a witness may take."""
    seconds: float | None = arguments.time_limit
    return seconds or (TIMEOUT if is_program else None)


def _seconds(word: str) -> float:
    with suppress(ValueError):
        if float(word) > 0:
            return float(word)
    raise argparse.ArgumentTypeError(f"it must be more than 0 seconds, not {word}")


def add_extents(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument("--extent", type=_extent, action="append", default=[],
                        metavar="NAME=FORMULA",
                        help="for a native run: how many elements a pointer leads to")  # fmt: skip


def _extent(word: str) -> tuple[str, str]:
    name, _, formula = (part.strip() for part in word.partition("="))
    if not (name and formula):
        raise argparse.ArgumentTypeError(f"{word!r} is not NAME=FORMULA, as in 'out=rows*cols'")
    return name, formula


def sizes_in(words: list[str]) -> Iterator[tuple[str, int]]:
    """Those of `--size`. A value for all sizes has no name."""
    for word in (part for each in words for part in each.split(",")):
        size = re.fullmatch(r"\s*(?:(\w+)\s*=\s*)?(-?[0-9]{1,10})\s*", word)
        if size is None:
            raise InputError(f"cannot read the size {word!r}; write N=1000, or 1000 for all")
        yield size[1] or "", int(size[2])


def positive_integer(word: str) -> int:
    if not re.fullmatch(r"0*[1-9][0-9]{0,8}", word):
        raise argparse.ArgumentTypeError(f"{word!r} is not a whole number from 1 up")
    return int(word)


def text_of(path: str) -> Text:
    """A file named on the command line; `-` is standard input."""
    if not path:
        raise InputError("the name of a file is empty")
    if path == "-":
        if sys.stdin is None:
            raise InputError("standard input is closed")
        return decode("<stdin>", sys.stdin.buffer.read(limits.FILE_BYTES + 1))
    return read_text(path)


def script_of(word: str) -> Text:
    """A file of steps, or the steps themselves if they name no file."""
    looks_like_steps = re.match(r"\s*(?:\w+\s*\(|knob\s+\w+\s*(?:=|in\b))", word)
    if looks_like_steps and not os.path.exists(word):  # noqa: PTH110  Path raises on long text.
        return Text("<script>", word)
    text = text_of(word)
    if not text.content.strip():  # As a command that failed earlier in a pipe leaves it.
        note(f"{text.name} is empty, so the script has no steps")
    return text


def one_standard_input(*paths: str | None) -> None:
    if paths.count("-") > 1:
        raise InputError("only one input can be standard input")


def size_sets(words: list[str]) -> list[dict[str, int] | int]:
    """Named sizes go together, until a name comes again."""
    sets: list[dict[str, int] | int] = []
    for name, value in sizes_in(words):
        if name and sets and isinstance(last := sets[-1], dict) and name not in last:
            last[name] = value
        else:
            sets.append({name: value} if name else value)
    return sets
