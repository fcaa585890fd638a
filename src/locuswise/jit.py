"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., object])

# Sums may be reordered and fused, which lets loops vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


class _Cache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, signature: object, target_context: object) -> object:
        """Numba's own first imports its whole compiler, a tenth of a short scan. Running needs only the runtime."""
        rtsys.initialize(target_context)
        with suppress(OSError):
            return self._load_overload(signature, target_context)
        return None

    def save_overload(self, signature: object, compiled: object) -> None:
        """A full disk, as with a quota on the home folder, costs the next run its compile time only."""
        with suppress(OSError):
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk, and release the GIL so that `parallel.map_blocks` can thread it."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither the install nor the home folder is writable, so each run compiles
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def leaf_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so counts no references: on small problems that is a third of the time."""
    compiled = kernel(function)
    cast(Any, compiled).targetoptions["_nrt"] = False
    return compiled


def inline_kernel(function: Function) -> Function:
    """A function of numbers that becomes a part of the kernel that calls it, whose loop can then vectorise."""
    return cast(Function, numba.njit(forceinline=True, fastmath=_FAST_MATH, error_model="numpy")(function))
