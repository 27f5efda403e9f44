"""What `-o` may write, and where. All but `apply` are refused before any work is done."""

import argparse
import os
import re
import stat
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from recover.support.errors import InputError, Location
from recover.system.files import read_text

_DOCUMENTS = {
    ".csv": "csv", ".htm": "html", ".html": "html", ".json": "json", ".md": "markdown",
    ".script": "script", ".tex": "latex",
}  # fmt: skip
_CODE = {
    **dict.fromkeys((".c", ".cc", ".cpp", ".h"), "c"),
    ".isl": "isl", ".jscop": "jscop", ".mlir": "mlir", ".py": "pydsl", ".scop": "openscop",
}  # fmt: skip
"""Other tools go by these endings, so such a file holds nothing else."""


def settle_output(arguments: argparse.Namespace) -> None:
    """Choose the format, and refuse a place that cannot take it."""
    if arguments.output == "-":
        arguments.output = None
    if arguments.output is not None:
        _check_writable(arguments.output)
    elif sys.stdout is None:
        raise InputError("standard output is closed; name a file with -o")
    if not arguments.formats:
        return
    if arguments.format is None:
        arguments.format = (_DOCUMENTS | _CODE).get(_ending(arguments), "text")
        if arguments.format not in (known := ("text", *arguments.formats)):
            cause = f"this command writes no {arguments.format}; it writes {', '.join(known)}"
            raise InputError(cause, Location(arguments.output))
    check_output(arguments, "report" if arguments.format == "text" else arguments.format)


def kind_by_ending(arguments: argparse.Namespace, known: Collection[str]) -> str | None:
    return kind if (kind := _CODE.get(_ending(arguments))) in known else None


def check_output(arguments: argparse.Namespace, kind: str, inputs: Iterable[str] = ()) -> None:
    """Refuse to put a `kind` of thing under another's ending, or in the place of another."""
    if arguments.output is None:
        return
    wanted, place = _CODE.get(_ending(arguments), kind), Location(arguments.output)
    for role, name in (*_inputs(arguments), *(("input", name) for name in inputs)):
        if _is_same_file(name, arguments.output) and kind not in _kinds(role, arguments):
            raise InputError(f"this is the {role}, and the result would replace it", place)
    if wanted != kind and (wanted, kind) != ("mlir", "module"):
        raise InputError(f"a file with this ending is for {wanted}, and the result is not", place)


def _inputs(arguments: argparse.Namespace) -> Iterator[tuple[str, str]]:
    for role in ("source", "target", "script", "store"):
        if name := getattr(arguments, role, None):
            yield role, name
            if role in ("source", "target") and Path(arguments.output).is_file():
                yield from ((f"{role}'s header", path) for path in _headers(name, arguments))


def _headers(name: str, arguments: argparse.Namespace) -> Iterator[str]:
    """Where the files may be that an input itself includes."""
    with suppress(InputError):
        content = read_text(name).content if os.path.isfile(name) else ""  # noqa: PTH113
        for header in re.findall(r'(?m)^\s*+#\s*+include\s*+["<]([^">\n]+)', content):
            for folder in (Path(name).parent, *getattr(arguments, "include_dirs", ())):
                yield str(Path(folder, header))


def _kinds(role: str, arguments: argparse.Namespace) -> list[str]:
    """What may replace the input that `-o` names: the same kind of thing, and all of it."""
    if role not in ("source", "script") or not os.path.isfile(arguments.output):  # noqa: PTH113
        return []
    from recover.api.inputs import kind_of  # Help needs no isl.

    kind = kind_of(arguments.output, is_script=role == "script")
    if kind == "script":
        return [kind, "knobs"]
    return (
        [kind]
        if kind in ("knobs", "c", "mlir") or (role == "source" and arguments.scop is None)
        else []
    )


def _is_same_file(name: str, output: str) -> bool:
    with suppress(OSError, ValueError):
        found, other = os.fstat(0) if name == "-" else os.stat(name), os.stat(output)  # noqa: PTH116
        return stat.S_ISREG(found.st_mode) and os.path.samestat(found, other)
    return os.path.abspath(name) == os.path.abspath(output)  # noqa: PTH100  A store may be new.


def _check_writable(name: str) -> None:
    if not name:
        raise InputError("the name after -o is empty")
    # Unlike Path, these take any text without raising, and keep a final slash.
    if os.path.isdir(name):  # noqa: PTH112
        raise InputError("cannot write it: it is a folder", Location(name))
    if not os.path.isdir(os.path.dirname(name) or "."):  # noqa: PTH112, PTH120
        raise InputError("cannot write it: its folder does not exist", Location(name))
    # Replacing a file needs no right to it, and root has every right.
    if os.path.isfile(name) and not (os.stat(name).st_mode & 0o222 and os.access(name, os.W_OK)):  # noqa: PTH113, PTH116
        raise InputError("cannot write it: it is read-only", Location(name))


def _ending(arguments: argparse.Namespace) -> str:
    return str(os.path.splitext(arguments.output or "")[1].lower())  # noqa: PTH122
