"""Work stealing: a thread that runs out of branches has the others pause, and takes half of one's largest."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import NamedTuple

from tidemine.search.budget import OutOfMemory, OutOfTime
from tidemine.search.control import Control
from tidemine.search.patterns import FoundPatterns
from tidemine.search.top_k import TopK
from tidemine.search.worker import Worker

_BURST = 200_000
"""Effort that is worth about as much as waking a thread."""
_ENDLESS = 1 << 60
_WATCH_SECONDS = 0.02


class Outcome(NamedTuple):
    patterns: FoundPatterns
    finished: bool


def fill(top_k: TopK, until_full: bool = False) -> Outcome:
    """Run one search into `top_k`. One that is soon done never leaves the calling thread."""
    control = top_k.control
    workers: list[Worker] = []

    def is_over() -> bool:
        return control.is_over() or (until_full and top_k.is_full)

    def run() -> None:
        workers.append(Worker(top_k))
        workers[0].start()
        workers[0].pause_after(_BURST)
        workers[0].run()
        if workers[0].is_busy:
            workers.extend(Worker(top_k) for _ in range(control.threads - 1))
            _Scheduler(workers).run(is_over, control.progress)

    finished = within_budgets(run, control)
    for worker in workers:
        finished &= within_budgets(worker.flush, control) and not worker.is_busy
    return Outcome(top_k.best(control.threads), finished)


def within_budgets(work: Callable[[], None], control: Control) -> bool:
    """Do the work. False if a budget ended it."""
    try:
        work()
    except OutOfMemory:
        control.out_of_memory = True
    except OutOfTime:
        pass
    else:
        return True
    return False


class _Scheduler:
    """Gives each worker a thread, and moves branches from busy workers to idle ones."""

    def __init__(self, workers: list[Worker]) -> None:
        self._workers = workers
        self._idle: list[Worker] = []
        self._changed = threading.Condition()
        self._ending = False

    def run(self, is_over: Callable[[], bool], progress: Callable[[float], None] | None) -> None:
        """The calling thread only watches, so it is free to take an interrupt."""
        if is_over():
            return
        with ThreadPoolExecutor(len(self._workers), "search") as pool:
            try:
                tasks = [pool.submit(self._work, worker) for worker in self._workers]
                while not wait(tasks, _WATCH_SECONDS, FIRST_COMPLETED).done and not is_over():
                    if progress:
                        progress(max(0.0, 1 - sum(worker.fraction_left() for worker in self._workers)))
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
        """Give branches to idle workers, or wait for some. False once there is nothing more to do."""
        with self._changed:
            if not worker.is_busy:
                self._idle.append(worker)
                if len(self._idle) == len(self._workers):
                    self._end()
                elif not self._ending:
                    for other in self._workers:
                        other.pause_after(_BURST)
                self._changed.wait_for(lambda: worker.is_busy or self._ending)
            while self._idle and not self._ending and worker.give_branches(self._idle[-1]):
                self._idle.pop()
                self._changed.notify_all()
            worker.pause_after(_BURST if self._idle else _ENDLESS)
            return not self._ending
