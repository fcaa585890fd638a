"""The command line: parse, call one function of `pipeline.commands`, and show progress, findings and errors."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NoReturn

from locuswise.errors import InputError, LocuswiseError


def main() -> NoReturn:
    """Run as a process of its own."""
    # Ctrl-C ends the process at once, even inside LAPACK. A result folder needs no cleaning up after that.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Imports make half a million objects that are never garbage. Scanning them, then and at exit, takes a third of
    # the time of a small job.
    gc.set_threshold(1_000_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = execute(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


def execute(arguments: Sequence[str]) -> int:
    """Run one command. The exit status is 2 for bad input, and 1 for another failure that can be explained."""
    from locuswise.cli.parser import parse
    from locuswise.cli.terminal import show_error, show_outcome, show_progress

    try:
        call, quiet = parse(arguments)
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
