"""The `recover` command. Each subcommand's module has `configure(parser)` and `run(arguments)`."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from recover.model.errors import CheckFailedError, RecoverError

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


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="recover", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        # Only the chosen command is imported, which keeps start-up short.
        if name == chosen:
            module = import_module(f"recover.cli.{name}")
            module.configure(command)
            command.set_defaults(run=module.run)
    return parser


def main(words: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if words is None else words
    try:
        arguments = _parser(words[0] if words else None).parse_args(words)
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except RecoverError as error:
        print(f"recover: {error}", file=sys.stderr)
        return 1 if isinstance(error, CheckFailedError) else 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
