"""Text from files and to files."""

import errno
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from math import inf
from pathlib import Path

from recover.support import limits
from recover.support.errors import InputError, LimitError, Location, Text

TOO_LONG = f"larger than the limit, {limits.FILE_BYTES >> 20} MiB"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
"""Latin-1 takes any bytes and gives them back, so a comment in Shift JIS, say, survives."""
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")
_INSPECTOR: ContextVar[Callable[[Text], None] | None] = ContextVar("inspector", default=None)


@contextmanager
def inspecting(inspector: Callable[[Text], None]) -> Iterator[None]:
    """Within the block, `inspector` sees each text that is read, from a pipe too, and may raise."""
    before = _INSPECTOR.set(inspector)
    try:
        yield
    finally:
        _INSPECTOR.reset(before)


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
    text = Text(name, content, "utf-8" if reading.encoding.startswith("utf") else reading.encoding)
    if inspector := _INSPECTOR.get():
        inspector(text)
    return text


def _likeness_to_code(text: str) -> float:
    """The library's own ranking is for prose, and takes `2×i − j` in UTF-8 for Windows-1252."""
    return (len(text.encode("ascii", "ignore")) - 2 * text.count("\0")) / (len(text) or 1)


def write_file(path: str | os.PathLike[str], content: bytes) -> None:
    """Write the whole file or, if anything goes wrong, leave the old one as it was."""
    with _writing(path):
        if _is_stream(path):
            Path(path).write_bytes(content)
            return
        with _scratch_beside(target := Path(path).resolve()) as scratch:
            scratch.write_bytes(content)
            if target.exists():
                scratch.chmod(target.stat().st_mode)
            scratch.replace(target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now what `write_file` would raise later, as far as that can be known."""
    with _writing(path):
        if _is_stream(path):
            if not os.access(path, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))
            return
        with _scratch_beside(target := Path(path).resolve()) as scratch:
            scratch.touch()
        if not target.exists():
            return
        file, folder = target.stat(), target.parent.stat()
        # Replacing a file needs no right to it, and root has every right.
        if not (file.st_mode & 0o222 and os.access(target, os.W_OK)):
            raise OSError(errno.EACCES, "it is read-only")
        if folder.st_mode & stat.S_ISVTX and os.geteuid() not in (0, file.st_uid, folder.st_uid):
            raise OSError(errno.EPERM, "in this folder only its owner may replace it")


def _is_stream(path: str | os.PathLike[str]) -> bool:
    """A device or a pipe cannot be replaced. A name that no file can have raises."""
    with suppress(FileNotFoundError):
        return not stat.S_ISREG(Path(path).stat().st_mode)
    return False


@contextmanager
def _scratch_beside(target: Path) -> Iterator[Path]:
    """Its name is short, since the target's may be as long as a name can be."""
    scratch = target.with_name(f".recover-{os.urandom(6).hex()}.tmp")
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def _writing(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write it: {error.strerror}", Location(str(path))) from None
