"""Where results, notes and errors go, and in which format."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO, TypeVar

from recover.report.console import Page, printable
from recover.support.errors import InputError, Location
from recover.system.files import write_file

Result = TypeVar("Result")


def add_output(parser: argparse.ArgumentParser, *formats: str) -> None:
    """`-o`, and `--format` if the command has `formats` besides text."""
    parser.set_defaults(formats=formats)
    if formats:
        choices = ("text", *formats)
        meaning = f"{', '.join(choices)} (default: as -o ends, or text)"
        parser.add_argument("--format", choices=choices, metavar="FORMAT", help=meaning)
    parser.add_argument("-o", "--output", metavar="FILE", help="write here, not to standard output")


def emit(arguments: argparse.Namespace, content: str) -> None:
    if arguments.output is None:
        sys.stdout.write(content)
    else:
        # A file name that is not UTF-8 reaches us with lone surrogates.
        _write(arguments, content.encode(errors="replace"))


def emit_file(arguments: argparse.Namespace, content: bytes) -> None:
    """For the user's own file, which keeps its bytes whatever the terminal's encoding."""
    if arguments.output is None:
        sys.stdout.buffer.write(content)
    else:
        _write(arguments, content)


def _write(arguments: argparse.Namespace, content: bytes) -> None:
    """If the file has changed since the command began, the result goes beside it."""
    if digest(arguments.output) in (None, arguments.output_digest):
        write_file(arguments.output, content)
        arguments.output_digest = digest(arguments.output)
        return
    path = Path(arguments.output)
    beside = path.with_name(f"{path.stem[:40]}.{os.urandom(3).hex()}{path.suffix[:10]}")
    write_file(beside, content)
    cause = f"it changed during the run, so it was left as it is; the result is in {beside}"
    raise InputError(cause, Location(arguments.output))


def digest(name: str | None) -> bytes | None:
    """None unless it is an ordinary file."""
    if name is None or not os.path.isfile(name):  # noqa: PTH113
        return None
    import hashlib

    with suppress(OSError), Path(name).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
    return b""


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
