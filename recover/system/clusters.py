"""A Dask cluster as the place where calls run."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib import import_module
from typing import Any, Protocol, runtime_checkable

from recover.support.errors import InputError, ToolError
from recover.system.tools import MissingToolError

_SECONDS_TO_CONNECT = 10


@runtime_checkable
class Client(Protocol):
    """What is used of `distributed.Client`."""

    status: str

    def get_executor(self, **options: Any) -> Executor: ...

    def nthreads(self) -> Mapping[str, int]: ...


def client_behind(executor: Executor | Client | None) -> Client | None:
    """Dask's own executor does not notice that its client is closed, so that must be watched."""
    client = getattr(executor, "_client", executor)
    return client if isinstance(client, Client) else None


def is_gone(client: Client) -> bool:
    return client.status in ("closing", "closed")


def thread_count(client: Client) -> int:
    try:
        return 0 if is_gone(client) else sum(client.nthreads().values())
    except OSError:
        return 0


@contextmanager
def connected(address: str) -> Iterator[Client]:
    try:
        distributed = import_module("distributed")
    except ImportError:
        raise MissingToolError("this needs Dask: pip install 'schedule-recover[dask]'") from None
    if not address.strip():  # Dask would start a cluster of its own.
        raise InputError("the address of the Dask scheduler is empty")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise ToolError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client
