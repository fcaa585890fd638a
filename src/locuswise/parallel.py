"""Map a function over blocks of work on our own threads, or on a Dask cluster."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache, partial
from threading import get_ident
from typing import Any, TypeVar, cast

from threadpoolctl import ThreadpoolController

from locuswise import checkpoints, cluster
from locuswise.errors import InputError
from locuswise.memory import allowance, budget, set_budget, using_memory
from locuswise.progress import stage

Block = TypeVar("Block")
Result = TypeVar("Result")

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_open_pools: dict[tuple[float, ...], "_Pool"] = {}


def _blas() -> ThreadpoolController:
    """The BLAS libraries that are loaded. SciPy brings one of its own."""
    return _find_blas("scipy.linalg" in sys.modules or "scipy.special" in sys.modules)


@lru_cache(maxsize=1)
def _find_blas(with_scipy: bool) -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """The threads that the caller may use: inside a block its share, so that nested maps do not oversubscribe."""
    return _threads.get() or _cores()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Limit our threads and those of BLAS inside the block. None keeps the present limit."""
    if threads is not None and threads < 1:
        raise InputError(f"--threads must be at least 1, not {threads}.")
    if threads and threads < _cores():
        import scipy.linalg  # noqa: F401 - only a loaded BLAS can be limited; a plain scan is quicker without this one
    token = _threads.set(threads or thread_count())
    try:
        with _blas().limit(limits=thread_count()):
            yield
    finally:
        _threads.reset(token)


@contextmanager
def machine(*, threads: int | None = None, memory: str | float | None = None, scheduler: Any = None) -> Iterator[None]:
    """Say what the analyses inside the block may use.

    `memory` is in bytes, or text such as `"4G"`. `scheduler` is a Dask `Client`, a scheduler's address, or `"local"`
    for one worker process for each thread.
    """
    with using_threads(threads), using_memory(memory), cluster.connected(scheduler, thread_count()):
        yield


def slices(total: int, size: int) -> list[slice]:
    """Cut `range(total)` into consecutive pieces of at most `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def stream_blocks(
    function: Callable[[Block], Result], blocks: Sequence[Block], *, label: str | None = None, footprint: float = 0
) -> Iterator[Result]:
    """Yield `function(block)` in order, holding only a few results at a time.

    Blocks that each need `footprint` bytes run fewer at a time if they must, and then have more threads each.
    """
    workers = min(thread_count(), len(blocks), max(1, int(allowance(0.4) / max(footprint, 1))))
    with stage(label, len(blocks)) as advance:
        for result in map(function, blocks) if workers <= 1 else _threaded(function, blocks, workers):
            advance()
            yield result


def stream_lazily(function: Callable[[Block], Result], blocks: Iterator[Block]) -> Iterator[Result]:
    """`stream_blocks` for blocks that are themselves being made. The two streams share their threads."""
    return map(function, blocks) if thread_count() == 1 else _threaded(function, blocks, thread_count())


def map_blocks(
    function: Callable[[Block], Result], blocks: Sequence[Block], *, label: str | None = None, footprint: float = 0
) -> list[Result]:
    """`function(block)` for every block, in order. With a `label`, progress is announced."""
    return list(stream_blocks(function, blocks, label=label, footprint=footprint))


def stream_job(
    function: Callable[[Block], Result],
    blocks: Sequence[Block],
    *,
    name: str | None = None,
    label: str | None = None,
    footprint: float = 0,
) -> Iterator[Result]:
    """`stream_blocks` for work that may leave this process: on the cluster, if one is in use.

    `function` and the blocks must pickle, and it must return all that it does. With a `name`, that must be a list of
    arrays, which is saved for resuming; the name and a block's `repr` must then tell it from all else in the run.
    """
    store = checkpoints.current() if name else None
    saved = [store.load(f"{name} {block!r}") if store else None for block in blocks]
    wanted = [block for block, arrays in zip(blocks, saved, strict=True) if arrays is None]
    if wanted and cluster.worker_count():
        fresh = cluster.stream(partial(_on_worker, function, budget()), wanted)
    else:
        fresh = stream_blocks(function, wanted, footprint=footprint)
    with stage(label, len(blocks)) as advance, closing(cast(Generator[Result, None, None], fresh)):
        for block in blocks:
            if (result := cast(Result | None, saved.pop(0))) is None:
                result = next(fresh)
                if store:
                    store.save(f"{name} {block!r}", cast(checkpoints.Arrays, result))
            advance()
            yield result


def _on_worker(function: Callable[[Block], Result], memory: float, block: Block) -> Result:
    """Dask runs a block on each of a worker's threads."""
    import scipy.linalg  # noqa: F401 - only a loaded BLAS can be limited

    _blas().limit(limits=1)
    _enter(1, memory)
    return function(block)


def _enter(threads: int, memory: float) -> None:
    _threads.set(threads)
    set_budget(memory)


def _threaded(function: Callable[[Block], Result], blocks: Iterable[Block], workers: int) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    with _pool(workers) as pool:
        try:
            for block in blocks:
                pending.append(pool.submit(function, block))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            wait([future for future in pending if not future.cancel()])


@dataclass
class _Pool:
    executor: ThreadPoolExecutor
    users: int = 0


@contextmanager
def _pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    """Whoever maps over the results of a stream while it runs shares its threads, and so keeps to their number."""
    share = thread_count() // workers
    if (key := (get_ident(), workers, share, budget())) not in _open_pools:
        _open_pools[key] = _Pool(ThreadPoolExecutor(workers, initializer=_enter, initargs=(share, budget())))
    pool = _open_pools[key]
    pool.users += 1
    try:
        with _blas().limit(limits=share):
            yield pool.executor
    finally:
        pool.users -= 1
        if not pool.users:
            _open_pools.pop(key).executor.shutdown()
