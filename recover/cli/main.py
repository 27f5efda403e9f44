"""The `recover` command.

Each subcommand's module has `configure(parser)` and `run(arguments)`; its docstring is its help.
"""

import argparse
import codecs
import io
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module

from recover.model.errors import CheckFailedError, RecoverError
from recover.report.console import ASCII_SPELLINGS

COMMANDS = {
    "diff": "the shortest script from one schedule to another",
    "apply": "replay a script, and write the result in any notation",
    "verify": "check that a target or a script is legal",
    "correct": "repair an illegal target or script with shifts and skews",
    "inspect": "statements, accesses, dependences and parallel loops",
    "export": "write the script for MLIR's transform dialect or for Clay",
    "report": "compare many pairs, as a table or an HTML page",
    "profile": "compile and time the kernel after each step",
    "tune": "compile and time a script's knobs to find the fastest",
}

_DESCRIPTION = """\
Recover the loop transformations between two polyhedral schedules.

Reads C, affine MLIR, OpenScop, Pluto's log, isl maps and trees, Polly's JSCoP,
GCC's Graphite dump, and plain lines such as 'S0: [0 i 0 j 0]'."""
_EPILOG = """\
'recover COMMAND --help' describes a command.

exit status: 0 done, 1 a check failed, 2 bad input or usage"""


class _Terminated(KeyboardInterrupt):
    """A signal to stop, raised so that files and child processes are cleaned up as on Ctrl-C."""


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    as_written = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="recover", description=_DESCRIPTION, epilog=_EPILOG, formatter_class=as_written
    )
    version = _version() if chosen and "--version".startswith(chosen) else ""
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    # Only the chosen command is built and imported, which keeps start-up short.
    if chosen in COMMANDS:
        module = import_module(f"recover.cli.{chosen}")
        command = commands.add_parser(
            chosen, description=module.__doc__, formatter_class=as_written, allow_abbrev=False
        )
        module.configure(command)
        command.set_defaults(run=module.run)
    else:
        for name, summary in COMMANDS.items():
            commands.add_parser(name, help=summary)
    return parser


def _version() -> str:
    from importlib.metadata import version

    return f"recover {version('schedule-recover')} (islpy {version('islpy')})"


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    letters = error.object[error.start : error.end]
    return "".join(ASCII_SPELLINGS.get(letter, "?") for letter in letters), error.end


def _tolerate_any_locale() -> None:
    codecs.register_error("recover", _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="recover")


@contextmanager
def _signals_as_exceptions() -> Iterator[None]:
    def stop(number: int, frame: object) -> None:
        raise _Terminated(number)

    # A signal that is ignored, as under nohup, stays so. Only the main thread may set handlers.
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]

    def handle_with(handler: "signal._HANDLER") -> None:
        with suppress(ValueError):
            for number in numbers:
                signal.signal(number, handler)

    handle_with(stop)
    try:
        yield
    finally:
        handle_with(signal.SIG_DFL)


def _discard_output() -> None:
    """Keep Python from failing again when it flushes standard output at exit."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(words: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if words is None else words
    _tolerate_any_locale()
    if not words:
        _parser(None).print_help(sys.stderr)
        return 2
    try:
        with _signals_as_exceptions():
            try:
                arguments = _parser(words[0]).parse_args(words)
                status: int = arguments.run(arguments)
            finally:
                sys.stdout.flush()
    except RecoverError as error:
        print(f"recover: {error}", file=sys.stderr)
        return 1 if isinstance(error, CheckFailedError) else 2
    except _Terminated as stop:
        return 128 + int(stop.args[0])
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        _discard_output()
        return 128 + signal.SIGPIPE
    except OSError as error:
        _discard_output()
        print(f"recover: {error}", file=sys.stderr)
        return 2
    return status
