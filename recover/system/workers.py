"""Many calls of one function, where a call may fail, hang or take its process down with it.

A call into isl holds the interpreter, so only killing its process stops it, and the standard
process pool breaks for good when it loses one. Here each thread drives a process of its own, and
replaces it when it has to.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import closing, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pickle import PicklingError
from typing import Any, Generic, TypeVar, cast

from recover.support.errors import InputError, RecoverError, ToolError
from recover.system import cleanup
from recover.system.clusters import Client, client_behind, is_gone, thread_count

Item = TypeVar("Item")
Result = TypeVar("Result")

_CALLS_AHEAD_PER_JOB = 32
# islpy leaks 32 bytes for each object that isl consumes, which is some kilobytes a diff.
CALLS_PER_WORKER = 500
_SECONDS_TO_STOP = 0.5
_SECONDS_BETWEEN_LOOKS = 0.5
_CLUSTER_GONE = "its cluster has gone away"
_LONGEST_WAIT = 1_000_000  # Seconds; poll() takes no more than 24 days.
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import serve; serve()"


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """What became of the input at `index`: a `result`, or else an `error`."""

    index: int
    result: Result | None
    error: RecoverError | None = None
    seconds: float = 0.0


def run_all(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    executor: Executor | Client | None = None,
    jobs: int | None = None,
    timeout: float | None = None,
    ordered: bool = True,
) -> Generator[Outcome[Result], None, None]:
    """An outcome for each item. Only a bounded number of items and outcomes is held at a time."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, not {jobs}")
    if timeout is not None and not timeout > 0:
        raise InputError(f"the time limit must be above 0 seconds, not {timeout}")
    if isinstance(executor, Client):
        jobs = jobs or thread_count(executor)
    elif executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"a {type(executor).__name__} is neither an executor nor a Dask client")
    dispatcher = _Dispatcher(function, executor, jobs or _core_count(), timeout)
    return dispatcher.stream(items, ordered)


def _core_count() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class _Dispatcher(Generic[Item, Result]):
    def __init__(
        self,
        function: Callable[[Item], Result],
        executor: Executor | Client | None,
        jobs: int,
        timeout: float | None,
    ) -> None:
        self._function, self._timeout = function, timeout
        self._client = client_behind(executor)
        self._executor = (
            executor.get_executor(pure=False) if isinstance(executor, Client) else executor
        )
        self._pool = Pool(jobs)
        self._window = jobs * _CALLS_AHEAD_PER_JOB
        self._pending: dict[Future[Outcome[Result]], tuple[int, Item]] = {}

    def stream(
        self, items: Iterable[Item], ordered: bool
    ) -> Generator[Outcome[Result], None, None]:
        try:
            for index, item in enumerate(items):
                self._pending[self._submit(index, item)] = index, item
                yield from self._collect(ordered, leave=self._window - 1)
            yield from self._collect(ordered, leave=0)
        finally:
            for future in self._pending:
                future.cancel()
            self._pool.close()

    def _submit(self, index: int, item: Item) -> Future[Outcome[Result]]:
        if self._executor is not None:
            try:
                return self._executor.submit(_call_on_executor, self._function, index, item,
                                             self._timeout)  # fmt: skip
            except BrokenExecutor:
                self._executor = None
            except Exception as error:  # It was shut down, or its cluster has gone away.
                (refused := Future[Outcome[Result]]()).set_exception(error)
                return refused
        return self._pool.submit(self._function, index, item, self._timeout)

    def _collect(self, ordered: bool, leave: int) -> Generator[Outcome[Result], None, None]:
        """The outcomes that are ready, and more until only `leave` calls are pending."""
        while self._pending:
            wanted = [next(iter(self._pending))] if ordered else list(self._pending)
            is_lost = self._client is not None and is_gone(self._client)
            must_wait = len(self._pending) > leave and not is_lost
            done = wait(wanted, _SECONDS_BETWEEN_LOOKS * must_wait, FIRST_COMPLETED).done
            for future in done:
                yield self._outcome(future, *self._pending.pop(future))
            if is_lost and not done:  # It will never answer.
                index, _ = self._pending.pop(wanted[0])
                yield Outcome(index, None, ToolError(_CLUSTER_GONE))
            elif not (done or must_wait):
                return

    def _outcome(self, future: Future[Outcome[Result]], index: int, item: Item) -> Outcome[Result]:
        try:
            return future.result()
        except BrokenExecutor:
            # It fails every call that it held, and only a second run tells which one was to blame.
            return self._pool.submit(self._function, index, item, self._timeout).result()
        except (Exception, CancelledError) as error:
            if self._client and self._client.status != "running":
                return Outcome(index, None, ToolError(_CLUSTER_GONE))
            return Outcome(index, None, ToolError(f"its worker failed: {_described(error)}"))


def _call(function: Callable[[Item], Result], index: int, item: Item) -> Outcome[Result]:
    start = time.perf_counter()
    try:
        result, error = function(item), None
    except RecoverError as refusal:
        result, error = None, refusal.with_traceback(None)
    except Exception as fault:
        result, error = None, RecoverError(f"{_described(fault)}; please report this as a bug")
    return Outcome(index, result, error, time.perf_counter() - start)


def _described(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _call_on_executor(
    function: Callable[[Item], Result], index: int, item: Item, timeout: float | None
) -> Outcome[Result]:
    """Another's workers are not ours to kill, so a time limit costs a process for each call."""
    if timeout is None:
        return _call(function, index, item)
    with closing(_Worker()) as worker:
        return worker.call(function, index, item, timeout)


class _Worker:
    """A fresh interpreter: it needs no `__main__` guard, and is safe to start from any thread."""

    def __init__(self) -> None:
        self._calls = 0
        cleanup.start()
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, str(theirs.fileno()), *sys.path],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._release = cleanup.end_with_us(-self._process.pid)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(
        self, function: Callable[[Item], Result], index: int, item: Item, timeout: float | None
    ) -> Outcome[Result]:
        start = time.perf_counter()
        try:
            self._connection.send((function, index, item))
            self._connection.recv()  # The clock starts once it has imported what it needs.
            start = time.perf_counter()
            if self._connection.poll(timeout and min(timeout, _LONGEST_WAIT)):
                outcome: Outcome[Result] = self._connection.recv()
                self._calls += 1
                if self._calls == CALLS_PER_WORKER:
                    self.close()
                return outcome
            cause = f"stopped at the time limit of {timeout:g} s"
        except (PicklingError, TypeError, AttributeError) as error:
            cause = f"cannot send it to a worker: {error}"
        except (EOFError, OSError):
            status = self._process.wait()
            how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            cause = f"its worker process died ({how})"
        self.close()
        return Outcome(index, None, ToolError(cause), time.perf_counter() - start)

    def ask_to_stop(self) -> None:
        """Unless it is deep in isl, it then ends any preprocessor that it has started."""
        self._process.terminate()

    def stop(self, seconds: float = _SECONDS_TO_STOP) -> None:
        self.ask_to_stop()
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        self._release()

    def close(self) -> None:
        self.stop()
        self._connection.close()


def serve() -> None:
    """A worker's whole life. It ends on SIGTERM, or when its parent is gone."""
    signal.signal(signal.SIGTERM, _unwind)
    with Connection(int(sys.argv[1])) as connection, suppress(EOFError, ConnectionError):
        os.set_inheritable(connection.fileno(), False)
        while True:
            job = connection.recv()
            connection.send("started")
            connection.send(_call(*job))


def _unwind(number: int, frame: object) -> None:
    signal.signal(number, signal.SIG_IGN)
    os.dup2(1, 2)  # Both go nowhere now: an interrupted import or callback would complain.
    raise SystemExit(128 + number)


class Pool:
    """Workers that last until it is closed."""

    def __init__(self, jobs: int) -> None:
        self._threads = ThreadPoolExecutor(jobs, "recover-worker")
        self._workers: dict[int, _Worker] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    def submit(self, *job: Any) -> Future[Outcome[Any]]:
        return self._threads.submit(lambda: self._own_worker().call(*job))

    def start(
        self, function: Callable[[Item], Result], item: Item, seconds: float
    ) -> Callable[[], Result]:
        """Begin a call that is ended after `seconds`, and give the function that waits for it."""
        future: Future[Outcome[Result]] = self.submit(function, 0, item, max(seconds, 0.01))

        def result() -> Result:
            if (outcome := future.result()).error:
                raise outcome.error
            return cast(Result, outcome.result)

        return result

    def _own_worker(self) -> _Worker:
        with self._lock:
            if self._is_closed:
                raise CancelledError
            thread = threading.get_ident()
            if thread not in self._workers or not self._workers[thread].is_alive:
                if thread in self._workers:
                    self._workers[thread].close()
                self._workers[thread] = _Worker()
            return self._workers[thread]

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for worker in self._workers.values():
            worker.ask_to_stop()
        end = time.monotonic() + _SECONDS_TO_STOP
        for worker in self._workers.values():
            worker.stop(end - time.monotonic())
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers.values():
            worker.close()
