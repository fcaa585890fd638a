"""Map a function over blocks of work on our own threads."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401 - SciPy brings a BLAS of its own, which must be loaded to be limited
from threadpoolctl import ThreadpoolController

from locuswise.errors import InputError
from locuswise.progress import stage

Block = TypeVar("Block")
Result = TypeVar("Result")

_WORKING_BYTES = 2e9

_threads: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """The threads that the caller may use: inside a block its share, so that nested maps do not oversubscribe."""
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _threads.get() or available or 1


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Limit our threads and those of BLAS inside the block. None keeps the present limit."""
    if threads is not None and threads < 1:
        raise InputError(f"--threads must be at least 1, not {threads}.")
    token = _threads.set(threads or thread_count())
    try:
        with _blas().limit(limits=thread_count()):
            yield
    finally:
        _threads.reset(token)


def slices(total: int, size: int) -> list[slice]:
    """Cut `range(total)` into consecutive pieces of at most `size`."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def stream_blocks(
    function: Callable[[Block], Result], blocks: Sequence[Block], *, label: str | None = None, footprint: float = 0
) -> Iterator[Result]:
    """Yield `function(block)` in order, holding only a few results at a time.

    Blocks that each need `footprint` bytes run fewer at a time if they must, and then have more threads each.
    """
    workers = min(thread_count(), len(blocks), max(1, int(_WORKING_BYTES / max(footprint, 1))))
    with stage(label, len(blocks)) as advance:
        for result in map(function, blocks) if workers <= 1 else _threaded(function, blocks, workers):
            advance()
            yield result


def map_blocks(
    function: Callable[[Block], Result], blocks: Sequence[Block], *, label: str | None = None, footprint: float = 0
) -> list[Result]:
    """`function(block)` for every block, in order. With a `label`, progress is announced."""
    return list(stream_blocks(function, blocks, label=label, footprint=footprint))


def _threaded(function: Callable[[Block], Result], blocks: Sequence[Block], workers: int) -> Iterator[Result]:
    share = thread_count() // workers
    pool = ThreadPoolExecutor(workers, initializer=_threads.set, initargs=(share,))
    pending: deque[Future[Result]] = deque()
    with _blas().limit(limits=share):
        try:
            for block in blocks:
                pending.append(pool.submit(function, block))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
