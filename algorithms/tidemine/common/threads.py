"""Running kernels on several threads, with their results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Task = TypeVar("_Task")
_Outcome = TypeVar("_Outcome")


def thread_count(threads: int | None) -> int:
    """By default, one for each core that this process may use."""
    return threads or (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )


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
