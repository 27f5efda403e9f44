"""Text from files and to files."""

import codecs
import os
import re
from pathlib import Path

from recover.model import limits
from recover.model.errors import InputError, LimitError, Location, Text

TOO_LONG = f"larger than the limit, {limits.FILE_BYTES >> 20} MiB"
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")


def read_text(path: str | os.PathLike[str]) -> Text:
    name = os.fspath(path)
    try:
        with Path(name).open("rb") as file:
            return decode(name, file.read(limits.FILE_BYTES + 1))
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", Location(name)) from None
    except ValueError:
        raise InputError(f"{name[:80]!r} cannot be the name of a file") from None


def decode(name: str, data: bytes) -> Text:
    if len(data) > limits.FILE_BYTES:
        raise LimitError(TOO_LONG, Location(name))
    try:
        content = data.decode(_encoding(data))
    except UnicodeDecodeError:
        content = data.decode("cp1252", errors="replace")
    if content.count("\0") == 1:
        text, at = Text(name, content), content.index("\0")
        raise text.error("a NUL byte: this is a binary file, or a damaged one", at, at + 1)
    if "\0" in content or len(_CONTROL.findall(content[:4096])) > 32:
        raise InputError("this is a binary file, not text", Location(name))
    return Text(name, content)


def _encoding(data: bytes) -> str:
    """PowerShell's `>` writes UTF-16, and some tools leave out its byte-order mark."""
    if data.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even, odd = data[:64:2], data[1:64:2]
    if odd and all(even) and not any(odd):
        return "utf-16-le"
    return "utf-16-be" if odd and all(odd) and not any(even) else "utf-8"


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
