"""Where results, notes and errors go, and in which format."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TextIO, TypeVar

from recover.formats.files import write_text
from recover.model.errors import InputError, Location
from recover.report.console import Page, printable

Result = TypeVar("Result")

_FORMATS = {
    ".csv": "csv", ".htm": "html", ".html": "html", ".json": "json", ".md": "markdown",
    ".script": "script", ".tex": "latex",
}  # fmt: skip


def add_output(parser: argparse.ArgumentParser, *formats: str) -> None:
    """`-o`, and `--format` if the command has `formats` besides text."""
    parser.set_defaults(formats=formats)
    if formats:
        choices = ("text", *formats)
        meaning = f"{', '.join(choices)} (default: as -o ends, or text)"
        parser.add_argument("--format", choices=choices, metavar="FORMAT", help=meaning)
    parser.add_argument("-o", "--output", metavar="FILE", help="write here, not to standard output")


def settle_output(arguments: argparse.Namespace) -> None:
    """Choose the format, and refuse a place that cannot be written before any work is done."""
    if arguments.output == "-":
        arguments.output = None
    if arguments.output is not None:
        _check_writable(arguments.output)
    elif sys.stdout is None:
        raise InputError("standard output is closed; name a file with -o")
    if arguments.formats and arguments.format is None:
        arguments.format = _FORMATS.get(ending(arguments), "text")
        if arguments.format not in ("text", *arguments.formats):
            known = ", ".join(("text", *arguments.formats))
            cause = f"this command writes no {arguments.format}; give --format, one of {known}"
            raise InputError(cause, Location(arguments.output))


def _check_writable(name: str) -> None:
    if not name:
        raise InputError("the name after -o is empty")
    # Unlike Path, these take any text without raising, and keep a final slash.
    if os.path.isdir(name):  # noqa: PTH112
        raise InputError("cannot write it: it is a folder", Location(name))
    if not os.path.isdir(os.path.dirname(name) or "."):  # noqa: PTH112, PTH120
        raise InputError("cannot write it: its folder does not exist", Location(name))


def ending(arguments: argparse.Namespace) -> str:
    """The suffix of the output file, in lower case."""
    return str(os.path.splitext(arguments.output or "")[1].lower())  # noqa: PTH122


def emit(arguments: argparse.Namespace, content: str) -> None:
    if arguments.output is None:
        sys.stdout.write(content)
    else:
        # A file name that is not UTF-8 reaches us with lone surrogates.
        write_text(arguments.output, content.encode(errors="replace").decode())


def emit_text(
    arguments: argparse.Namespace, add: Callable[[Page, Result], None], results: Iterable[Result]
) -> None:
    page = Page(sys.stdout if arguments.output is None else None)
    for result in results:
        page.gap()
        add(page, result)
    emit(arguments, str(page))


def emit_json(
    arguments: argparse.Namespace, documents: Sequence[Mapping[str, object]], as_list: bool = False
) -> None:
    """One object, or a list if there are several."""
    import json

    content = documents if as_list or documents[1:] else documents[0]
    emit(arguments, json.dumps(content, indent=2) + "\n")


def emit_scripts(arguments: argparse.Namespace, scripts: Sequence[tuple[str, object]]) -> None:
    """Titled scripts. If there are several, each follows a comment with its title."""
    lines = []
    for title, script in scripts:
        if scripts[1:]:
            lines.append(f"# {printable(title)}")
        lines += str(script).splitlines()
    emit(arguments, "".join(f"{line}\n" for line in lines))


def note(*messages: str) -> None:
    for message in dict.fromkeys(messages):
        tell(f"note: {printable(message)}")


def tell(message: str) -> None:
    """Print to standard error. If nobody reads that, the command still gives its result."""
    if sys.stderr is not None:
        lines = (printable(line.expandtabs()) for line in message.split("\n"))
        try:
            print("\n".join(lines), file=sys.stderr, flush=True)
        except OSError:
            discard(sys.stderr)


def discard(stream: TextIO | None) -> None:
    """Keep Python from failing again when it flushes a stream at exit."""
    if stream is not None:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
