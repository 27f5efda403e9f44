"""Text from files and to files."""

import os
from pathlib import Path

from recover.model import limits
from recover.model.errors import InputError, LimitError, Location, Text


def read_text(path: str | os.PathLike[str]) -> Text:
    name = os.fspath(path)
    try:
        with Path(name).open("rb") as file:
            return decode(name, file.read(limits.FILE_BYTES + 1))
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", Location(name)) from None


def decode(name: str, data: bytes) -> Text:
    if len(data) > limits.FILE_BYTES:
        raise LimitError(f"larger than the limit, {limits.FILE_BYTES >> 20} MiB", Location(name))
    if b"\0" in data:
        raise InputError("this is a binary file, not text", Location(name))
    return Text(name, data.decode(errors="replace"))


def write_text(path: str | os.PathLike[str], content: str) -> None:
    """Write the whole file or, if anything goes wrong, leave the old one as it was."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            target.write_text(content, encoding="utf-8")  # A device or a pipe cannot be replaced.
            return
        target = target.resolve()
        scratch = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
        try:
            scratch.write_text(content, encoding="utf-8", newline="")
            if target.exists():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", Location(str(path))) from None
