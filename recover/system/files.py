"""Text from files and to files."""

import os
import re
from math import inf
from pathlib import Path

from recover.support import limits
from recover.support.errors import InputError, LimitError, Location, Text

TOO_LONG = f"larger than the limit, {limits.FILE_BYTES >> 20} MiB"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
"""Latin-1 takes any bytes and gives them back, so a comment in Shift JIS, say, survives."""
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
    from charset_normalizer import from_bytes

    if len(data) > limits.FILE_BYTES:
        raise LimitError(TOO_LONG, Location(name))
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    reading = max(readings, key=lambda reading: _likeness_to_code(str(reading)))
    content = f"\ufeff{reading}" if reading.bom and reading.encoding == "utf_8" else str(reading)
    if content.count("\0") == 1:
        text, at = Text(name, content), content.index("\0")
        raise text.error("a NUL byte: this is a binary file, or a damaged one", at, at + 1)
    if "\0" in content or len(_CONTROL.findall(content[:4096])) > 32:
        raise InputError("this is a binary file, not text", Location(name))
    # No compiler reads UTF-16, and nothing is lost by writing that back in UTF-8.
    return Text(name, content, "utf-8" if reading.encoding.startswith("utf") else reading.encoding)


def _likeness_to_code(text: str) -> float:
    """The library's own ranking is for prose, and takes `2×i − j` in UTF-8 for Windows-1252."""
    return (len(text.encode("ascii", "ignore")) - 2 * text.count("\0")) / (len(text) or 1)


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Write the whole file or, if anything goes wrong, leave the old one as it was."""
    target = Path(path)
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(content)  # A device or a pipe cannot be replaced.
            return
        target = target.resolve()
        scratch = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
        try:
            scratch.write_bytes(content)
            if target.exists():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", Location(str(path))) from None
