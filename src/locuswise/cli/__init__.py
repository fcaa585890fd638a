"""The command line: parse, call one function of `pipeline.commands`, and show progress, findings and errors."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from importlib import import_module
from typing import NoReturn

from locuswise.errors import InputError, LocuswiseError


def main() -> NoReturn:
    """Run as a process of its own."""
    _let_ctrl_c_kill()
    # Imports make many objects and no garbage, so the collector rests for the first second, and again at exit.
    gc.disable()
    resume = threading.Timer(1, gc.enable)
    resume.daemon = True
    resume.start()
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "8")  # or idle BLAS threads spin against ours
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = execute(sys.argv[1:], before_work=_take_ctrl_c_from_polars)
    gc.freeze()
    sys.exit(status)


def execute(arguments: Sequence[str], before_work: Callable[[], None] = lambda: None) -> int:
    """Run one command. The exit status is 2 for bad input, and 1 for another failure that can be explained."""
    from locuswise.cli.parser import parse
    from locuswise.cli.terminal import show_error, show_outcome, show_progress

    try:
        call, quiet = parse(arguments)
        before_work()
        with nullcontext() if quiet else show_progress():
            outcome = call()
        if not quiet:
            show_outcome(outcome)
    except BrokenPipeError:  # the result is written; only the reader of its summary has left
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except MemoryError as error:
        show_error(f"out of memory. {error}")
        return 1
    except (LocuswiseError, OSError) as error:
        show_error(str(error))
        return 2 if isinstance(error, InputError) else 1
    return 0


def _let_ctrl_c_kill() -> None:
    """End the process at once on Ctrl-C, even inside LAPACK. A result folder needs no cleaning up after that."""
    ignored = signal.getsignal(signal.SIGINT) is signal.SIG_IGN  # as it is in a background job
    signal.signal(signal.SIGINT, signal.SIG_IGN if ignored else signal.SIG_DFL)


def _take_ctrl_c_from_polars() -> None:
    """Importing polars installs a handler that would swallow the signal."""
    import_module("polars")
    _let_ctrl_c_kill()
