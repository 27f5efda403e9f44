"""A parent process that ends the command if isl keeps it from heeding a signal.

A call into isl holds the interpreter, so no handler and no thread runs until it returns. Python
does write each signal's number to a pipe at once, though. The parent reads that pipe, and kills a
child that does not soon add that it is stopping.
"""

import os
import select
import signal
import sys
import time
from contextlib import suppress

from recover.system import cleanup

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
OUT_OF_TIME = "stopped at the time limit"
_STOPPING = 0
_SECONDS_TO_HEED = 1.0
_SECONDS_TO_CLEAN_UP = 30.0

_to_parent: int | None = None


def supervise() -> None:
    """Fork. Only the child returns, and the parent exits as it does."""
    global _to_parent
    if None in (sys.stdin, sys.stdout, sys.stderr):  # A pipe would take the closed one's number.
        return
    news, to_parent = os.pipe()
    heeded = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, heeded)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    cleanup.start()
    child = os.fork()
    if child:  # The child keeps both ends, so that it can still write if the parent is killed.
        os.close(to_parent)
    for number in heeded:
        signal.signal(number, (lambda n, _: _pass_on(child, n)) if child else signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    if child:
        os._exit(_status_of(child, news))
    os.set_blocking(_to_parent := to_parent, False)
    signal.set_wakeup_fd(to_parent, warn_on_full_buffer=False)


def say_stopping() -> None:
    if _to_parent is not None:
        with suppress(OSError):
            os.write(_to_parent, bytes([_STOPPING]))


def _pass_on(child: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(child, number)


def _status_of(child: int, news: int) -> int:
    release = cleanup.end_with_us(child)
    if (cause := _unheeded_signal(news)) is not None:
        os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    release()
    cleanup.finish()
    if status >= 0:
        return status
    if cause == signal.SIGALRM:
        os.write(2, f"recover: {OUT_OF_TIME}\n".encode())
        return 2
    if cause is None and -status not in STOP_SIGNALS:  # It crashed, which a shell should report.
        os.kill(os.getpid(), -status)
    return 128 + (cause or -status)


def _unheeded_signal(news: int) -> int | None:
    """Wait until the child has ended, which gives None, or has had long enough to."""
    cause, deadline = None, None
    while select.select([news], [], [], deadline and max(0, deadline - time.monotonic()))[0]:
        if not (numbers := os.read(news, 64)):
            return None
        for number in numbers:
            if number == _STOPPING:
                deadline = time.monotonic() + _SECONDS_TO_CLEAN_UP
            elif number in (*STOP_SIGNALS, signal.SIGALRM):
                soon = time.monotonic() + _SECONDS_TO_HEED
                cause, deadline = number, min(soon, deadline or soon)
    return cause
