"""The `recover` command.

Each subcommand's module has `configure(parser)` and `run(arguments)`; its docstring is its help.
"""

import argparse
import codecs
import io
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from recover import __version__
from recover.cli.destination import guarding_output
from recover.cli.output import discard, note, tell
from recover.cli.signals import StopSignals
from recover.report.console import ASCII_SPELLINGS
from recover.support.errors import CheckFailedError, InputError, RecoverError
from recover.system.supervisor import OUT_OF_TIME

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
    "optimize": "search for faster loops, and write the C file with them",
    "learn": "add a rewrite to a library of scripts for optimize",
}

_DESCRIPTION = """\
Prove that a rewritten loop nest computes the same, and say what was done to it.

Reads C, affine MLIR, PyDSL, OpenScop, Pluto's log, isl maps and trees, pet's
YAML, CLooG's input, Polly's JSCoP, GCC's Graphite dump, and plain lines such
as 'S0: [0 i 0 j 0]'."""
_EPILOG = """\
'recover COMMAND --help' describes a command.

exit status: 0 done, 1 a check failed, 2 bad input or usage"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, prog: str, description: str | None, epilog: str | None = None) -> None:
        as_written = argparse.RawDescriptionHelpFormatter
        super().__init__(
            prog, None, description, epilog, formatter_class=as_written, allow_abbrev=False
        )

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see '{self.prog} --help'")


def _run(words: Sequence[str], signals: StopSignals) -> int:
    if not words or words[0] not in COMMANDS:
        return _run_without_command(words)
    # Only the chosen command is imported, which keeps start-up short.
    command = import_module(f"recover.cli.{words[0]}")
    parser = _Parser(f"recover {words[0]}", command.__doc__)
    command.configure(parser)
    arguments = _parsed(parser, words[1:])
    # Two files can still be compiled and run when the time for a proof is over.
    if (seconds := getattr(arguments, "time_limit", None)) and not getattr(arguments, "native", 0):
        signals.stop_after(seconds)
    with guarding_output(arguments):
        status: int = command.run(arguments)
    return status


def _parsed(parser: _Parser, words: Sequence[str]) -> argparse.Namespace:
    """Options may come between SOURCE and TARGET, which `parse_args` alone does not allow."""
    words = list(words)
    for k, word in reversed(list(enumerate(words[:-1]))):
        if word == "--cflags":  # Its value starts with a dash, and would be taken for an option.
            words[k : k + 2] = [f"{word}={words[k + 1]}"]
    arguments, left_over = parser.parse_known_args(words)
    return parser.parse_intermixed_args(words) if left_over else arguments


def _run_without_command(words: Sequence[str]) -> int:
    commands = "".join(f"\n  {name:<10}{summary}" for name, summary in COMMANDS.items())
    parser = _Parser("recover", f"{_DESCRIPTION}\n\ncommands:{commands}", _EPILOG)
    parser.usage = "recover COMMAND [ARGUMENT ...]"
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    if words and not words[0].startswith("-"):
        parser.error(f"there is no command {words[0]!r}; choose from {', '.join(COMMANDS)}")
    if parser.parse_args(words).version:
        print(_version())
        return 0
    tell(parser.format_help().rstrip())
    return 2


def _version() -> str:
    from importlib.metadata import version

    return f"recover {__version__} (islpy {version('islpy')})"


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    letters = error.object[error.start : error.end]
    return "".join(ASCII_SPELLINGS.get(letter, "?") for letter in letters), error.end


def _tolerate_any_locale() -> None:
    codecs.register_error("recover", _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="recover")


def _reported(words: Sequence[str], signals: StopSignals) -> int:
    """The exit status, with a message in place of each error that is not a bug."""
    try:
        try:
            return _run(words, signals)
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()
    except RecoverError as error:
        tell(f"recover: {error}")
        note(*getattr(error, "__notes__", ()))
        return 1 if isinstance(error, CheckFailedError) else 2
    except MemoryError:
        tell("recover: out of memory")
        return 2
    except BrokenPipeError:
        discard(sys.stdout)
        return 128 + signal.SIGPIPE
    except OSError as error:
        discard(sys.stdout)
        tell(f"recover: {error}")
        return 2


def main(words: Sequence[str] | None = None) -> int:
    signals = StopSignals()
    try:
        with signals:
            _tolerate_any_locale()
            return _reported(sys.argv[1:] if words is None else words, signals)
    except (KeyboardInterrupt, Exception) as error:
        # In an import or in a callback from isl, an interruption turns into another error.
        if signals.received is None and not isinstance(error, KeyboardInterrupt):
            raise
        if signals.received == signal.SIGALRM:
            tell(f"recover: {OUT_OF_TIME}")
            return 2
        return 128 + (signals.received or signal.SIGINT)
