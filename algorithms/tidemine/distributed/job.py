"""Rounds of tasks on a cluster: waiting for them, their progress, and noticing that they cannot end."""

import pickle
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from distributed import Client, Future, KilledWorker

from tidemine.distributed.cluster import ClusterAway, matching, workers_of

_POLL_SECONDS = 0.1
_WORKER_CHECK_SECONDS = 1.0


class Round(NamedTuple):
    """One exchange between the coordinator and the workers. Bytes are those of the pickled data."""

    name: str
    seconds: float
    bytes_sent: int
    bytes_received: int


class WorkerLost(ClusterAway):
    """A worker left with something that Dask cannot make again. Starting over may work."""


class Stopped(Exception):
    """The caller no longer wants the result."""


@dataclass
class Job:
    """The tasks of one query on a Dask cluster."""

    client: Client
    progress: Callable[[float], None] | None = None
    on_round: Callable[[Round], None] | None = None
    stop: threading.Event | None = None
    topic: str | None = field(init=False, default=None)
    """Where tasks report their progress, if anyone wants it."""
    _fractions: dict[str, float] = field(init=False, default_factory=dict)
    _needed: set[tuple[str, ...]] = field(init=False, default_factory=set)
    _done: float = field(init=False, default=0.0)

    def __enter__(self) -> Self:
        if self.progress:
            self.topic = f"tidemine-{uuid.uuid4().hex}"
            self.client.subscribe_topic(self.topic, lambda event: self._fractions.update(event[1]))
        return self

    def __exit__(self, *_: object) -> None:
        if self.topic and self.client.status == "running":
            self.client.unsubscribe_topic(self.topic)

    def workers(self, pin: str | None, patience: float) -> list[str]:
        """The workers that `pin` names. It waits a while for one, which may be starting."""
        deadline = time.monotonic() + patience
        while not (addresses := matching(workers_of(self.client), pin)):
            if time.monotonic() >= deadline:
                raise ClusterAway("the Dask cluster has no worker" + (f" called {pin!r}" if pin else "s"))
            time.sleep(_POLL_SECONDS)
        return addresses

    def submit(
        self, function: Callable[..., Any], *arguments: Any, on: Sequence[str] = (), near: str | None = None
    ) -> Future:
        """Start a task. It must run on one of the workers `on`, and had best run on the worker `near`."""
        if on:
            self._needed.add(tuple(on))
        place = {"workers": near, "allow_other_workers": True} if near else {"workers": list(on) or None}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(function, *arguments, pure=False, **place)

    def send(self, data: object) -> Future:
        """Data as a task, which Dask can run again. What is scattered instead dies with its worker."""
        return self.submit(pickle.loads, pickle.dumps(data))

    def gather(self, name: str, futures: list[Future], sent: object = None, part: float = 0.0) -> list[Any]:
        """The results of a round, which is `part` of the work that remains. Each task was given `sent`."""
        start, goal = time.monotonic(), self._done + part * (1 - self._done)
        try:
            self._wait(futures, goal)
            results = list(self.client.gather(futures))
        except KilledWorker as error:
            raise ClusterAway("a task ended every Dask worker that ran it: check their memory") from error
        except CancelledError as error:
            raise WorkerLost("a Dask worker or the scheduler went away during the search") from error
        finally:
            # A traceback can keep the futures alive, and with them the tasks.
            for future in futures:
                future.release()
        self._done = goal
        if self.on_round:
            sizes = len(futures) * len(pickle.dumps(sent)), len(pickle.dumps(results))
            self.on_round(Round(name, time.monotonic() - start, *sizes))
        return results

    def _wait(self, futures: list[Future], goal: float) -> None:
        next_check = time.monotonic() + _WORKER_CHECK_SECONDS
        while pending := [future for future in futures if not future.done()]:
            with suppress(TimeoutError):
                pending[0].exception(timeout=_POLL_SECONDS)
            for future in futures:
                if future.status in ("error", "cancelled"):
                    future.result()
            if self.stop and self.stop.is_set():
                raise Stopped
            if self.progress:
                done = sum(1 if future.done() else self._fractions.get(future.key, 0) for future in futures)
                self.progress(self._done + (goal - self._done) * done / len(futures))
            if time.monotonic() > next_check:
                self._check_workers()
                next_check = time.monotonic() + _WORKER_CHECK_SECONDS

    def _check_workers(self) -> None:
        """Dask lets a task wait for ever for its worker, and a restarted worker has a new address."""
        present = workers_of(self.client).keys()
        if not present or any(present.isdisjoint(addresses) for addresses in self._needed):
            raise WorkerLost("a Dask worker that the search needs went away")
