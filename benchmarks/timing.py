"""Timing whole commands on Linux, and the limits of the machine."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

import locuswise as lw
from locuswise.matrix.simd import VNNI
from locuswise.parallel import map_blocks

DATA = Path(__file__).resolve().parents[2] / "shared/data"
THREADS = ("--threads", 2)
LOCUSWISE = (sys.executable, "-m", "locuswise")


class Cost(NamedTuple):
    """Seconds, and peak megabytes: `heap` is resident memory that no file backs, and `resident` all of it."""

    wall: float
    cpu: float
    heap: float
    resident: float


def measure(*command, repeats=1, cwd=None, before=lambda: None, within=None, **environment):
    """The quickest of some runs of a command, each after an untimed call of `before`, and stopped `within` seconds."""
    costs = []
    for _ in range(repeats):
        before()
        costs.append(_once([*map(str, command)], cwd, os.environ | environment, within))
    return min(costs)


def _once(command, cwd, environment, within):
    start, sizes, ended = time.perf_counter(), [(0, 0)], threading.Event()
    process = subprocess.Popen(command, cwd=cwd, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def watch():
        """Seldom, as reading the status holds up the process's page faults."""
        with suppress(OSError):
            while not ended.wait(0.05):
                if within and time.perf_counter() - start > within:
                    os.kill(process.pid, signal.SIGKILL)
                status = Path(f"/proc/{process.pid}/status").read_text()
                sizes.append([int((status.partition(key)[2] or "0").split()[0]) for key in ("RssAnon:", "VmHWM:")])

    threading.Thread(target=watch).start()
    _, failed, usage = os.wait4(process.pid, 0)
    ended.set()
    if failed and not (within and failed == signal.SIGKILL):
        sys.exit(f"failed: {' '.join(command)}")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, *np.max(sizes, axis=0) / 1000)


def best(function, repeats=3):
    """The fewest seconds of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


class Row(NamedTuple):
    """A line of a table."""

    work: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    megabytes: float | None = None
    limit: float | None = None
    finding: str = ""


@dataclass
class Bench:
    """Where inputs are kept, whether `slow` peers may run, and the Python that has the peers."""

    folder: Path
    slow: bool
    peer_python: str

    def place(self, name):
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def once(self, name, time_peer):
        """A slow peer's time: as it was kept, or measured now if that is allowed."""
        file = self.place("slow peers") / name
        if self.slow and not file.exists() and (found := time_peer()):
            file.write_text(json.dumps(found))
        return json.loads(file.read_bytes()) if file.exists() else None

    def ours(self, folder, *arguments, repeats=1, out="ours", **environment):
        """The cost of a command that writes a new result folder."""

        def empty():
            shutil.rmtree(folder / out, ignore_errors=True)

        return measure(
            *LOCUSWISE, *arguments, "--out", out, *THREADS, repeats=repeats, cwd=folder, before=empty, **environment
        )

    def plink(self, folder, *options, repeats=1, **environment):
        """Seconds, if it is installed. BLAS threads inside its own slow its scans; its exact PCA has no others."""

        def empty():
            for name in "ours", "plink":  # so that neither's earlier output is in the page cache
                shutil.rmtree(folder / name, ignore_errors=True)
            (folder / "plink").mkdir()

        if not shutil.which("plink2"):
            return None
        environment["OPENBLAS_NUM_THREADS"] = "2" if "--pca" in options and "approx" not in options else "1"
        command = "plink2", *options, *THREADS, "--out", "plink/out"
        return measure(*command, repeats=repeats, cwd=folder, before=empty, **environment).wall

    def limit(self, *, read=0, singles=0, byte_products=0, written=0):
        """The seconds to read so many bytes or to do so many multiplications, whichever is longer, and to write."""
        bandwidth, arithmetic, writing = self._rates
        return max(read / bandwidth, (singles + byte_products / (4 if VNNI else 2)) / arithmetic) + written / writing

    @cached_property
    def _rates(self):
        """Per second: bytes read from memory, multiplications by BLAS in single precision, bytes to the page cache."""
        halves, square = np.ones((2, 50_000_000), np.float32), np.ones((3000, 3000), np.float32)
        files = [self.place("probe") / str(half) for half in range(2)]
        with lw.machine(threads=2):
            reading = best(lambda: map_blocks(lambda half: half @ half, list(halves)))
            products = best(lambda: square @ square)
            writing = best(
                lambda: [map_blocks(lambda file: file.write_bytes(halves[0].data), files), *map(os.remove, files)]
            )
        return halves.nbytes / reading, 3000**3 / products, halves.nbytes / writing
