"""Timing of calls and of whole commands."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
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


def in_turns(sides: Sequence[Callable[[], float]], repeats: int, patience: float = 3.0) -> list[float]:
    """Each side's median time. They take turns, so all get the same number of runs under the same load.

    There are fewer than `repeats` rounds if they take over `patience` seconds together.
    """
    rounds: list[list[float]] = []
    while not rounds or (len(rounds) < repeats and sum(map(sum, rounds)) < patience):
        rounds.append([timed() for timed in sides])
    return [statistics.median(runs) for runs in zip(*rounds, strict=True)]


def warm(
    calls: Sequence[Callable[[], object]],
    repeats: int,
    patience: float = 3.0,
    timed: Callable[[Callable[[], object]], float] = once,
) -> list[float]:
    """Each call's median time, after a run of each that is not counted."""
    for call in calls:
        call()
    return in_turns([partial(timed, call) for call in calls], repeats, patience)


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
