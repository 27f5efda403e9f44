"""A time limit for the thread that sets it. isl's queries and the evaluator look at it."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from recover.support.errors import InputError

TIMEOUT = 60.0
"""In seconds, for a verdict on two programs."""
# Shares of the limit. The rest is for the work that is under way when one of them ends.
_FOR_THE_PROOF = 0.7
_FOR_A_WITNESS = 0.85


class _Deadlines(threading.local):
    now = math.inf
    with_overtime = math.inf


_DEADLINES = _Deadlines()


def seconds_left() -> float:
    return _DEADLINES.now - time.monotonic()


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    if seconds is not None and not seconds > 0:
        raise InputError(f"the timeout must be more than 0 seconds, not {seconds:g}")
    start, seconds = time.monotonic(), seconds or math.inf
    with _until(start + seconds * _FOR_THE_PROOF, start + seconds * _FOR_A_WITNESS):
        yield


@contextmanager
def allowance(seconds: float) -> Iterator[None]:
    """All of these seconds, but no more than are left."""
    end = min(time.monotonic() + seconds, _DEADLINES.now)
    with _until(end, end):
        yield


def unlimited() -> AbstractContextManager[None]:
    """For work that has to be done, however late it is."""
    return _until(math.inf, math.inf)


@contextmanager
def overtime() -> Iterator[None]:
    """For the search for a witness, which follows a proof that may have used up its share."""
    with _until(_DEADLINES.with_overtime, _DEADLINES.with_overtime):
        yield


@contextmanager
def _until(now: float, with_overtime: float) -> Iterator[None]:
    before = _DEADLINES.now, _DEADLINES.with_overtime
    _DEADLINES.now, _DEADLINES.with_overtime = now, with_overtime
    try:
        yield
    finally:
        _DEADLINES.now, _DEADLINES.with_overtime = before
