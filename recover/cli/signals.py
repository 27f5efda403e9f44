"""Stopping on a signal or at a time limit, with files and child processes cleaned up."""

import signal
import time
from contextlib import suppress
from typing import Any

from recover.system.supervisor import STOP_SIGNALS, say_stopping

_ECHO_SECONDS = 1.0
_LONGEST_ALARM = 1e8


class StopSignals:
    """Within the block, SIGTERM and SIGHUP raise `KeyboardInterrupt`, as Ctrl-C does."""

    def __init__(self) -> None:
        self.received: int | None = None
        self._raised_at = 0.0
        self._replaced: dict[int, Any] = {}

    def __enter__(self) -> None:
        for number in STOP_SIGNALS:
            # One that is ignored, as under nohup, stays so. Only the main thread may set handlers.
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                with suppress(ValueError):
                    self._replaced[number] = signal.signal(number, self._stop)

    def stop_after(self, seconds: float) -> None:
        """Then it is as if SIGALRM were one of them."""
        with suppress(ValueError):
            self._replaced[signal.SIGALRM] = signal.signal(signal.SIGALRM, self._stop)
            signal.setitimer(signal.ITIMER_REAL, min(seconds, _LONGEST_ALARM))

    def __exit__(self, *error: object) -> None:
        if signal.SIGALRM in self._replaced:
            signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in self._replaced.items():
            signal.signal(number, handler)

    def _stop(self, number: int, frame: object) -> None:
        say_stopping()
        # timeout(1) and a closing terminal signal twice, which must not cut the clean-up short.
        if self.received is None or time.monotonic() - self._raised_at > _ECHO_SECONDS:
            self.received, self._raised_at = number, time.monotonic()
            raise KeyboardInterrupt
