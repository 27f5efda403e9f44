"""Processes and folders that are to go with this process, even if it is killed."""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from recover.system import reaper

_lock = threading.Lock()
_pipe: int | None = None
_reaper = 0


def start() -> None:
    """Call this before making what `end_with_us` is to get, so that little time lies between."""
    global _pipe, _reaper
    with _lock:
        if _pipe is not None:
            return
        theirs, ours = os.pipe()
        try:
            # In a group of its own, it is spared by what kills this process's whole group.
            process = os.posix_spawn(
                sys.executable,
                [sys.executable, "-I", "-S", reaper.__file__],
                os.environ,
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, theirs, 0),
                    (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
                ],
                setpgroup=0,
                setsigmask=(signal.SIGINT, signal.SIGTERM, signal.SIGHUP),
            )
        finally:
            os.close(theirs)
        _pipe, _reaper = ours, process


@atexit.register
def finish() -> None:
    """Waiting leaves no zombie in a container whose first process reaps none."""
    if _pipe is not None:
        _close()
        with suppress(ChildProcessError):
            os.waitpid(_reaper, 0)


def end_with_us(process: int) -> Callable[[], None]:
    """A negative number is a process group. Call the result when it has ended."""
    return _watched(reaper.PROCESS + b"%d" % process)


def remove_with_us(folder: str) -> Callable[[], None]:
    """Call the result when the folder is gone."""
    return _watched(reaper.FOLDER + os.fsencode(folder))


def _watched(entry: bytes) -> Callable[[], None]:
    start()
    _send(b"+" + entry)
    return lambda: _send(b"-" + entry)


def _send(message: bytes) -> None:
    with _lock, suppress(BrokenPipeError):
        if _pipe is not None:
            os.write(_pipe, message + b"\0")


def _close() -> None:
    """A forked child does this too, and starts a reaper of its own if it needs one."""
    global _lock, _pipe
    if _pipe is not None:
        os.close(_pipe)
    _lock, _pipe = threading.Lock(), None


os.register_at_fork(after_in_child=_close)
