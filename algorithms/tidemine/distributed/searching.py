"""A search as a task on a worker."""

from distributed import get_worker

from tidemine.queries.run import run_query
from tidemine.queries.scratch import control_for
from tidemine.result import Result
from tidemine.settings import Query
from tidemine.snapshot import Snapshot
from tidemine.windows.data import WindowData


class RunningTask:
    """The running task, and its signal to stop: Dask marks it cancelled, but cannot end its thread."""

    def __init__(self, topic: str | None = None) -> None:
        self.topic = topic
        self.worker = get_worker()
        self.state = self.worker.state.tasks[self.worker.get_current_task()]

    def is_set(self) -> bool:
        return bool(self.state.state == "cancelled")

    def report(self, fraction: float) -> None:
        if self.topic:
            self.worker.log_event(self.topic, {self.state.key: fraction})


def search(window: WindowData, query: Query, topic: str | None, part: tuple[int, int]) -> Result:
    task = RunningTask(topic)
    return run_query(window, query, control_for(query, task.worker.state.nthreads, task, task.report, part))


def mine_whole(snapshot: Snapshot, query: Query, topic: str | None) -> Result:
    task = RunningTask(topic)
    threads = task.worker.state.nthreads
    return snapshot.mine(query, threads=threads, stop=task, progress=task.report, incremental=False)
