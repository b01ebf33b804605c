"""Run a search on several threads. One that runs out of branches takes some from one that has not."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Protocol

from tidemine.ordering import Finds
from tidemine.search.leaderboard import Leaderboard
from tidemine.search.problem import Problem
from tidemine.search.worker import Worker

_BURST = 200_000
"""Effort that is worth about as much as waking a thread."""
_ENDLESS = 1 << 60
_WATCH_SECONDS = 0.02


class Signal(Protocol):
    def is_set(self) -> bool: ...


@dataclass(frozen=True)
class Control:
    """How a search runs, and what ends it early."""

    threads: int = 1
    max_seconds: float = 0
    stop: Signal | None = None
    progress: Callable[[float], None] | None = None
    share: tuple[int, int] = (0, 1)
    max_effort: int = 0
    """Give up after this much work, on one thread: a limit that does not depend on the machine."""


class Outcome(NamedTuple):
    finds: Finds
    finished: bool
    effort: int


def search(problem: Problem, threshold: Fraction, limit: int | None, control: Control) -> Outcome:
    """The first `limit` patterns, in order, of those whose value is positive and reaches `threshold`."""
    board = Leaderboard(problem, threshold, limit)
    workers = [Worker(problem, board)]
    workers[0].start(control.share)
    workers[0].pause_after(control.max_effort or _BURST)
    workers[0].run()
    if workers[0].is_busy and not control.max_effort:
        workers += [Worker(problem, board) for _ in range(control.threads - 1)]
        _Team(workers).run(control)
    for worker in workers:
        worker.hand_in()
    finished = not any(worker.is_busy for worker in workers)
    global NODES
    NODES = sum(int(worker.search["nodes"]) for worker in workers)
    return Outcome(board.best(control.threads), finished, sum(int(worker.search["effort"]) for worker in workers))


class _Team:
    def __init__(self, workers: list[Worker]) -> None:
        self._workers = workers
        self._idle: list[Worker] = []
        self._changed = threading.Condition()
        self._ending = False

    def run(self, control: Control) -> None:
        """The calling thread only watches, so it is free to take an interrupt."""
        deadline = time.monotonic() + (control.max_seconds or float("inf"))
        with ThreadPoolExecutor(len(self._workers), "search") as pool:
            try:
                tasks = [pool.submit(self._work, worker) for worker in self._workers]
                while time.monotonic() < deadline and not (control.stop and control.stop.is_set()):
                    if wait(tasks, min(_WATCH_SECONDS, deadline - time.monotonic()), "FIRST_COMPLETED").done:
                        break
                    if control.progress:
                        control.progress(max(0.0, 1 - sum(worker.branches_left() for worker in self._workers)))
            finally:
                self._end()
        for task in tasks:
            task.result()

    def _end(self) -> None:
        with self._changed:
            self._ending = True
            for worker in self._workers:
                worker.pause_after(0)
            self._changed.notify_all()

    def _work(self, worker: Worker) -> None:
        while self._prepare(worker):
            worker.run()

    def _prepare(self, worker: Worker) -> bool:
        """Share out or wait for branches. False once there is nothing more to do."""
        with self._changed:
            if not worker.is_busy:
                self._idle.append(worker)
                if len(self._idle) == len(self._workers):
                    self._end()
                elif not self._ending:
                    for other in self._workers:
                        other.pause_after(_BURST)
                self._changed.wait_for(lambda: worker.is_busy or self._ending)
            while self._idle and not self._ending and worker.share_with(self._idle[-1]):
                self._idle.pop()
                self._changed.notify_all()
            worker.pause_after(_BURST if self._idle else _ENDLESS)
            return not self._ending
