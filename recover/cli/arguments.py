"""Arguments that several commands share."""

import argparse
import sys

from recover.formats.files import decode, read_text, write_text
from recover.formats.scop import ReadOptions
from recover.model import limits
from recover.model.errors import Text


def add_read_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading")
    group.add_argument("--scop", help="one of several SCoPs, by name or counting from 1")
    group.add_argument("--function", help="the C or MLIR function to read")
    group.add_argument("-I", dest="include_dirs", action="append", default=[], metavar="DIR",
                       help="a folder for the C preprocessor to search")  # fmt: skip
    group.add_argument("-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]",
                       help="a macro for the C preprocessor")  # fmt: skip


def read_options(arguments: argparse.Namespace) -> ReadOptions:
    return ReadOptions(
        arguments.scop, arguments.function, tuple(arguments.include_dirs), tuple(arguments.defines)
    )


def text_of(path: str) -> Text:
    """A file named on the command line; `-` is standard input."""
    if path == "-":
        return decode("<stdin>", sys.stdin.buffer.read(limits.FILE_BYTES + 1))
    return read_text(path)


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="FILE", help="write here, not to standard output")


def emit(arguments: argparse.Namespace, content: str) -> None:
    if arguments.output in (None, "-"):
        sys.stdout.write(content)
    else:
        write_text(arguments.output, content)


def note(message: str) -> None:
    print(f"note: {message}", file=sys.stderr)
