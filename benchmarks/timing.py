"""Timing whole commands, on Linux."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

LOCUSWISE = (sys.executable, "-m", "locuswise")


class Cost(NamedTuple):
    """Seconds, and peak megabytes: `heap` is resident memory that no file backs, and `resident` all of it."""

    wall: float
    cpu: float
    heap: float
    resident: float


def measure(*command, repeats=1, cwd=None, before=lambda: None, **environment):
    """The quickest of some runs of a command, each after an untimed call of `before`."""
    costs = []
    for _ in range(repeats):
        before()
        costs.append(_once([*map(str, command)], cwd, os.environ | environment))
    return min(costs)


def _once(command, cwd, environment):
    start, heaps, ended = time.perf_counter(), [0], threading.Event()
    process = subprocess.Popen(command, cwd=cwd, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def watch():
        """Seldom, as reading the status holds up the process's page faults."""
        with suppress(OSError):
            while not ended.wait(0.05):
                status = Path(f"/proc/{process.pid}/status").read_text()
                heaps.append(int((status.partition("RssAnon:")[2] or "0").split()[0]))

    threading.Thread(target=watch).start()
    _, failed, usage = os.wait4(process.pid, 0)
    ended.set()
    if failed:
        sys.exit(f"failed: {' '.join(command)}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, max(heaps) / 1000, usage.ru_maxrss / 1000)


def best(function, repeats=3):
    """The fewest seconds of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def row(*cells):
    """Print a row of a Markdown table at once."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
