"""Starting or joining a cluster, and finding its workers."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from dask.system import CPU_COUNT
from distributed import Client, LocalCluster

from tidemine.errors import SettingError

MOST_LOCAL_WORKERS = 256
ANSWER_SECONDS = 10.0


class ClusterAway(ConnectionError):
    """The scheduler or a worker that is needed cannot be reached."""


def join(address: str, timeout: float) -> Client:
    try:
        return Client(address, timeout=timeout, set_as_default=False)
    except ValueError as error:
        raise SettingError(f"{address!r} is no scheduler's address, such as tcp://host:8786") from error
    except (OSError, RuntimeError) as error:
        raise ClusterAway(f"cannot reach the Dask scheduler at {address}: {error}") from error


@contextmanager
def connect(workers: int | None = None, scheduler: str | None = None) -> Iterator[Client]:
    """A client of the cluster at `scheduler`, or of `workers` new processes that listen on loopback."""
    if scheduler is not None and workers is not None:
        raise SettingError("workers and scheduler cannot be used together: keep one")
    if scheduler is not None:
        with join(scheduler, timeout=ANSWER_SECONDS) as client:
            yield client
        return
    if workers is None:
        workers = CPU_COUNT
    if not 1 <= workers <= MOST_LOCAL_WORKERS:
        raise SettingError(f"workers must be from 1 to {MOST_LOCAL_WORKERS}, not {workers}")
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=max(1, CPU_COUNT // workers),
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        # Dask would give each worker an equal part of the memory, and end one that holds a large site.
        memory_limit=0,
        # Errors reach the caller as exceptions; the workers need not print them too.
        silence_logs=logging.CRITICAL,
        # Ctrl-C reaches the workers too, and each would print a traceback before the caller ends it.
        preload=["import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],
    )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


def workers_of(client: Client) -> dict[str, dict[str, Any]]:
    """What the scheduler knows of each worker, by address."""
    if client.status != "running":
        raise ClusterAway("the connection to the Dask scheduler is lost")
    try:
        # Client.scheduler_info would wait for ever on a scheduler that is frozen.
        identity = client.sync(client.scheduler.identity, n_workers=-1, callback_timeout=ANSWER_SECONDS)
    except OSError as error:
        raise ClusterAway("the Dask scheduler does not answer") from error
    return dict(identity["workers"])


def matching(workers: dict[str, dict[str, Any]], pin: str | None) -> list[str]:
    """The addresses of the workers whose name, host or address is `pin`; all of them for None."""
    return [
        address
        for address, worker in sorted(workers.items())
        if pin in (None, address, worker["host"], str(worker["name"]))
    ]
