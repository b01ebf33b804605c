"""Mining files on a cluster. Several files are sites; a single file's search is split."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from operator import attrgetter
from typing import Any

from distributed import Client

from tidemine.distributed.cluster import connect
from tidemine.distributed.job import Job, Round, WorkerLost
from tidemine.distributed.rounds import Coordinator, Placed
from tidemine.distributed.shares import mine_in_shares
from tidemine.distributed.site import Site
from tidemine.errors import SettingError
from tidemine.files.options import ReadOptions
from tidemine.result import Result
from tidemine.settings import Settings

Path = str | os.PathLike[str]

_SITE_ALGORITHMS = ("hui", "shau", "uds-fim")
_ATTEMPTS = 3
WAIT_FOR_WORKER_SECONDS = 30.0


def mine_sites(
    files: Path | Sequence[Path],
    algorithm: str,
    client: Client | None = None,
    *,
    pins: Mapping[Any, str] | None = None,
    read_options: Mapping[str, Any] | None = None,
    progress: Callable[[float], None] | None = None,
    on_round: Callable[[Round], None] | None = None,
    **settings: Any,
) -> Result:
    """What one miner would find in all the files, found by the workers of a Dask client.

    Workers read the files, with `read_options` as in `tidemine.read`. `pins` maps a file to the name,
    host or address of the workers that have it. Without a client, a local cluster is started.
    """
    paths = [os.fspath(path) for path in ([files] if isinstance(files, str | os.PathLike) else files)]
    pinned = {os.fspath(path): str(worker) for path, worker in (pins or {}).items()}
    checked = Settings.of(algorithm, **settings)
    ReadOptions.of(**(read_options or {}))
    _check_distributable(paths, pinned, checked)
    sites = [Site(path, checked, dict(read_options or {})) for path in paths]
    attempts = _ATTEMPTS
    with connect() if client is None else nullcontext(client) as client:
        while True:
            try:
                with Job(client, progress, on_round) as job:
                    return _mine(job, sites, pinned, checked)
            except WorkerLost:
                if not (attempts := attempts - 1):
                    raise


def _check_distributable(paths: Sequence[str], pins: Mapping[str, str], settings: Settings) -> None:
    if not paths:
        raise SettingError("there are no files to mine")
    if strays := [path for path in pins if path not in paths]:
        raise SettingError(f"{strays[0]} is pinned to a worker, but is not among the files")
    if settings.per_key:
        raise SettingError(
            "per_key cannot be distributed: mine on one machine, or run several instances of the service"
        )
    if len(paths) == 1:
        return
    if settings.span is not None:
        raise SettingError(
            "a window (window_batches or decay) over several files cannot be distributed, since sites share "
            "no order of transactions: leave it out, or use one file"
        )
    if settings.algorithm not in _SITE_ALGORITHMS:
        raise SettingError(
            f"{settings.algorithm} cannot be distributed over several files: "
            f"use one file, or one of {', '.join(_SITE_ALGORITHMS)}"
        )


def _mine(job: Job, sites: Sequence[Site], pins: Mapping[str, str], settings: Settings) -> Result:
    everyone = job.workers(None, WAIT_FOR_WORKER_SECONDS)
    placed = []
    for site in sites:
        workers = job.workers(pins[site.path], WAIT_FOR_WORKER_SECONDS) if site.path in pins else []
        placed.append(Placed(site.path, job.submit(Site.opened, site, on=workers), workers))
    if len(placed) > 1:
        return Coordinator(job, placed, settings).mine()
    snapshot, labels = (
        job.submit(attrgetter(name), placed[0].site, on=placed[0].workers) for name in ("snapshot", "labels")
    )
    result = mine_in_shares(job, dict.fromkeys(everyone, snapshot), settings.query)
    return replace(result, labels=job.gather("labels", [labels])[0])
