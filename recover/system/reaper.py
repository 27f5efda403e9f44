"""A small process that outlives its parent, to end and remove what that left behind.

`cleanup.py` starts this file as a script, and tells it of each thing as that comes and goes. The
pipe between them closes however the parent ends, on any POSIX system. It imports little until
something is left, since nearly every command pays for its start.
"""

import os
import sys

PROCESS, FOLDER = b"p", b"f"
"""What an entry starts with. Then comes a number as for `os.kill`, or a path."""
SECONDS_TO_TIDY = 0.1
"""From SIGTERM, on which a compiler removes its temporary files, to SIGKILL."""


def _reap(entries: set[bytes]) -> None:
    import shutil
    import signal
    import time
    from contextlib import suppress

    for number in (signal.SIGTERM, signal.SIGKILL):
        for entry in entries:
            if entry.startswith(PROCESS):
                with suppress(OSError):
                    os.kill(int(entry[1:]), number)
        time.sleep(SECONDS_TO_TIDY)
    for entry in entries:
        if entry.startswith(FOLDER):
            shutil.rmtree(entry[1:], ignore_errors=True)


def _entries_left() -> set[bytes]:
    """A message is a plus or a minus, an entry, and a NUL."""
    entries: set[bytes] = set()
    unfinished = b""
    while data := os.read(sys.stdin.fileno(), 4096):
        *finished, unfinished = (unfinished + data).split(b"\0")
        for message in finished:
            (entries.add if message.startswith(b"+") else entries.discard)(message[1:])
    return entries


if __name__ == "__main__" and (left := _entries_left()):
    _reap(left)
