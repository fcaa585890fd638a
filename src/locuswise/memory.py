"""The memory that a job may use. Block sizes and the choice of algorithms follow it."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from locuswise.errors import InputError

INTERPRETER = 300e6  # Python, the libraries and the compiled kernels

_UNITS = {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

_budget: ContextVar[float | None] = ContextVar("budget", default=None)


def budget() -> float:
    """In bytes. Mapped genotypes do not count, as the system drops their pages when it needs to."""
    return _budget.get() or _default()


def set_budget(size: float) -> None:
    """For a thread that does a part of another's job."""
    _budget.set(size)


def allowance(share: float, most: float = float("inf")) -> float:
    """Bytes for one purpose: a `share` of what the interpreter leaves, but no more than is of use."""
    return min(share * max(budget() - INTERPRETER, 0), most)


def require(size: float, job: str) -> None:
    """Refuse a job that needs `size` bytes besides the interpreter, if that is over the budget."""
    if size + INTERPRETER > budget():
        needed = -(-(size + INTERPRETER) * 10 // 2**30) / 10
        raise InputError(
            f"{job} needs about {needed:g}G of memory, and may use {budget() / 2**30:.2g}G.\n"
            f"Pass --memory {needed:g}G if the machine has that much, or analyse fewer samples or variants."
        )


@contextmanager
def using_memory(size: str | float | None) -> Iterator[None]:
    """Set the budget inside the block, in bytes or as text such as `4G`. None keeps the present one."""
    token = _budget.set(budget() if size is None else _parse(size) if isinstance(size, str) else size)
    try:
        require(0, "locuswise")
        yield
    finally:
        _budget.reset(token)


def _parse(text: str) -> float:
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([KMGT])(?:I?B)?\s*", text.upper())
    if not match or not float(match[1]):
        raise InputError(f"--memory must be a size with its unit, such as 4G or 800M, not {text!r}.")
    return float(match[1]) * _UNITS[match[2]]


@cache
def _default() -> float:
    """Four fifths of the smallest of the machine's memory, its container's limit, and a SLURM job's allocation."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 8 * 2**30]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_MEM_PER_NODE"]) * 2**20 or limits[0])
    return 0.8 * min(limits)
