"""Run blocks of work on a Dask cluster. Workers map the genotype files themselves, from shared storage."""

import io
import logging
import os
import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import lru_cache
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np

from locuswise.arrays import ByteArray
from locuswise.errors import InputError, LocuswiseError

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 3600  # a batch queue may take a while

_client: ContextVar[Any] = ContextVar("client", default=None)


def worker_count() -> int:
    """The workers of the cluster in use, once there is one; 0 if there is no cluster."""
    client = _client.get()
    if client is None:
        return 0
    with _explained():
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        return len(client.nthreads())


@contextmanager
def connected(scheduler: Any, local_workers: int) -> Iterator[None]:
    """Use a `Client`, the scheduler at an address, or `"local"` processes inside the block. None changes nothing."""
    with ExitStack() as cleanup:
        if scheduler is not None:
            client = _connect(scheduler, local_workers, cleanup) if isinstance(scheduler, str) else scheduler
            cleanup.callback(_client.reset, _client.set(client))
        yield


def _connect(scheduler: str, local_workers: int, cleanup: ExitStack) -> Any:
    try:
        import dask
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'dask[distributed]'") from None
    if scheduler != "local":
        try:
            return cleanup.enter_context(Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                f"can't reach a Dask scheduler at {scheduler}: {error}\nStart one, or pass --scheduler local."
            ) from None
    # With no routes, the HTTP ports that Dask always opens serve nothing.
    routes: dict[str, list[str]] = {f"distributed.{part}.http.routes": [] for part in ("scheduler", "worker")}
    # Dask's default makes the allocator return every large array to the system, and each pass then faults them in.
    allocator = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}
    # Its profiler and monitors only feed the dashboard, and would take a few percent of the workers' cores.
    quiet = {
        "distributed.worker.profile.enabled": False,
        "distributed.admin.tick.interval": "1s",
        "distributed.admin.system-monitor.interval": "10s",
        "distributed.admin.system-monitor.gil.enabled": False,
    }
    cleanup.enter_context(dask.config.set(routes | allocator | quiet))
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    cluster = LocalCluster(
        n_workers=local_workers, threads_per_worker=1, memory_limit=0, silence_logs=logging.CRITICAL, **loopback
    )
    return cleanup.enter_context(Client(cleanup.enter_context(cluster), set_as_default=False, direct_to_workers=True))


def stream(function: Callable[[Any], Any], blocks: Sequence[Any]) -> Iterator[Any]:
    """Yield `function(block)` in order. The scheduler keeps `function`, so it can repeat a lost worker's blocks."""
    import dask

    client, ahead, payload, buffers = _client.get(), 4 * worker_count(), io.BytesIO(), list[pickle.PickleBuffer]()
    _Pickler(payload, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append).dump(function)
    arrays = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]  # which Dask sends without a copy
    pending: deque[Any] = deque()
    with _explained():
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2**62}):
            shared = client.submit(_Lazy, payload.getvalue(), arrays, pure=False)
        # Left to itself, the scheduler queues every block on the worker that holds the function.
        for block, worker in zip(blocks, cycle(client.nthreads() or [None])):
            pending.append(client.submit(_apply, shared, block, pure=False, workers=worker, allow_other_workers=True))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def _explained() -> Iterator[None]:
    from concurrent.futures import CancelledError

    from distributed import KilledWorker
    from distributed.exceptions import WorkerStartTimeoutError

    try:
        yield
    except (KilledWorker, CancelledError, WorkerStartTimeoutError, ConnectionError) as error:
        raise LocuswiseError(f"the Dask cluster failed: {error}\nRun again to resume.") from error


class _Lazy:
    """A function that travels between workers as bytes, so that each maps the files anew instead of being sent them."""

    def __init__(self, payload: bytes, buffers: list[ByteArray]) -> None:
        self._payload, self._buffers = payload, buffers
        self._function: Callable[[Any], Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Lazy, (self._payload, self._buffers)

    def __call__(self, block: Any) -> Any:
        self._function = self._function or pickle.loads(self._payload, buffers=self._buffers)
        return self._function(block)


def _apply(function: _Lazy, block: Any) -> Any:
    return function(block)


class _Pickler(pickle.Pickler):
    """Sends an array that is a mapped file as that file's name."""

    def reducer_override(self, value: Any) -> Any:
        source = value
        while isinstance(source, np.ndarray) and isinstance(source.base, np.ndarray):
            source = source.base
        if isinstance(source, np.memmap) and source.filename and value.flags.c_contiguous and value.size:
            offset = source.offset + value.ctypes.data - source.ctypes.data
            path = os.fspath(source.filename)
            return _mapped, (path, Path(path).stat().st_size, offset, value.shape, value.dtype)
        return NotImplemented


def _mapped(path: str, size: int, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> Any:
    if not Path(path).is_file() or Path(path).stat().st_size != size:
        raise InputError(f"a Dask worker does not see {path}.\nPut the genotypes on storage that all workers share.")
    return _map(path, Path(path).stat().st_ctime_ns, offset, shape, dtype)


@lru_cache(maxsize=64)
def _map(path: str, changed: int, offset: int, shape: tuple[int, ...], dtype: np.dtype) -> Any:
    """A worker keeps its maps between passes, as filling a new one's page tables costs a tenth of a pass."""
    return np.asarray(np.memmap(path, dtype, "r", offset, shape))
