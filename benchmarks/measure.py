"""Timing of calls and of whole commands."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import psutil

TIDEMINE = str(Path(sys.executable).with_name("tidemine"))

# A child's peak memory starts at its parent's, so a small process in between starts the command.
_WATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(status)
"""


class Command(NamedTuple):
    seconds: float
    peak_mib: float


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def warm(timed: Callable[[], float], repeats: int, patience: float = 3.0) -> float:
    """The median of some runs, fewer if they take over `patience` seconds together."""
    runs = [timed()]
    while len(runs) < repeats and sum(runs) < patience:
        runs.append(timed())
    return statistics.median(runs)


def seconds(work: Callable[[], object], repeats: int) -> float:
    """The median time of a call, after one that is not counted."""
    work()
    return warm(lambda: once(work), repeats)


def command(*arguments: object, environment: Mapping[str, str] | None = None) -> Command:
    watched = [sys.executable, "-S", "-c", _WATCH, *map(str, arguments)]
    run = subprocess.run(watched, capture_output=True, text=True, env={**os.environ, **(environment or {})})
    if run.returncode:
        raise RuntimeError(f"{' '.join(watched[4:])} exited with {run.returncode}: {run.stderr[-1000:]}")
    return Command(*map(float, run.stdout.split()))


def peak_mib(pid: int) -> float:
    """The most memory that a running process has held so far."""
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def machine() -> str:
    names = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    processor = names[0].split(":")[1].strip() if names else platform.machine()
    return (
        f"{len(os.sched_getaffinity(0))} cores of {processor}, {psutil.virtual_memory().total / 2**30:.0f} "
        f"GiB, Python {platform.python_version()}, Numba {version('numba')}, NumPy {version('numpy')}"
    )
