"""Running kernels on several threads, with their results in order."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

_Task = TypeVar("_Task")
_Outcome = TypeVar("_Outcome")


def thread_count(threads: int | None) -> int:
    """By default, one for each core that this process may use, within a container's CPU quota."""
    if threads:
        return threads
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, cpu_quota()))


@cache
def cpu_quota(root: Path = Path("/")) -> float:
    """The cores' worth of time that Linux allows: the least over this process's cgroup and those above."""
    quotas, mount = [math.inf], root / "sys/fs/cgroup"
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "cpu" not in controllers.split(","):
                continue
            files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]  # v1 or v2
            group = Path(path.lstrip("/"))
            for folder in (mount / controllers / level for level in (group, *group.parents)):
                with suppress(OSError, ValueError):  # No quota is "max" in v2, and -1 in v1.
                    quota, period = map(int, " ".join((folder / name).read_text() for name in files).split())
                    quotas += [quota / period] * (quota > 0)
    return min(quotas)


def in_threads(
    work: Callable[[_Task], _Outcome], tasks: Sequence[_Task], threads: int | None
) -> Iterator[_Outcome]:
    """Like `map`. Threads run only a little ahead of the caller, so that few outcomes are held at once."""
    count = thread_count(threads)
    if count == 1 or len(tasks) <= 2:
        yield from map(work, tasks)
        return
    with ThreadPoolExecutor(count) as pool:
        running: deque[Future[_Outcome]] = deque()
        for task in tasks:
            running.append(pool.submit(work, task))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
