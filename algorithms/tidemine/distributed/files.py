"""Mining files on a cluster. Several files are sites; a single file's search is split."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from operator import attrgetter
from typing import Any

from distributed import Client

from tidemine.distributed.cluster import connect
from tidemine.distributed.coordinator import Coordinator, Placed
from tidemine.distributed.job import Job, Round, WorkerLost
from tidemine.distributed.parts import mine_in_parts
from tidemine.distributed.site import Site
from tidemine.errors import SettingError, option
from tidemine.files.options import ReadOptions, Report, ignore
from tidemine.measures import MEASURES
from tidemine.miner import Miner
from tidemine.output.describe import skipped
from tidemine.result import Result
from tidemine.settings import Settings

Path = str | os.PathLike[str]

_ATTEMPTS = 3
WAIT_FOR_WORKER_SECONDS = 30.0


def mine_sites(
    files: Path | Sequence[Path],
    algorithm: str,
    client: Client | None = None,
    *,
    pins: Mapping[Any, str] | None = None,
    read_options: Mapping[str, Any] | None = None,
    report: Report = ignore,
    progress: Callable[[float], None] | None = None,
    on_round: Callable[[Round], None] | None = None,
    **settings: Any,
) -> Result:
    """What one miner would find in all the files, found by the workers of a Dask client.

    Workers read the files, with `read_options` and `report` as in `tidemine.read`. `pins` maps a file
    to the name, host or address of the workers that have it. Without a client, a local cluster is started.
    """
    paths = [os.fspath(path) for path in ([files] if isinstance(files, str | os.PathLike) else files)]
    pinned = {os.fspath(path): str(worker) for path, worker in (pins or {}).items()}
    checked = Miner(algorithm, **settings).settings
    ReadOptions.of(**(read_options or {}))
    _check_distributable(paths, pinned, checked)
    sites = [Site(path, checked, dict(read_options or {})) for path in paths]
    attempts = _ATTEMPTS
    with connect() if client is None else nullcontext(client) as client:
        while True:
            try:
                with Job(client, progress, on_round) as job:
                    return _mine(job, sites, pinned, report)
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
    if not settings.measure.splits_over_sites:
        others = [name for name, measure in MEASURES.items() if measure.splits_over_sites]
        raise SettingError(
            f"{settings.algorithm} cannot be distributed over several files: "
            f"use one file, or one of {', '.join(others)}"
        )
    unsupported = [one.settings()[0] for one in settings.query.constraints if one.reads_rows]
    if unsupported := unsupported + ["recent_batches"] * bool(settings.query.recent_batches):
        raise SettingError(
            option(unsupported[0])
            + " cannot be distributed over several files: leave it out, or use one file"
        )


def _mine(job: Job, sites: Sequence[Site], pins: Mapping[str, str], report: Report) -> Result:
    everyone, settings = job.workers(None, WAIT_FOR_WORKER_SECONDS), sites[0].settings
    placed = [_open(job, site, pins.get(site.path)) for site in sites]
    readings = job.gather(
        "reading", [job.submit(Site.reading, one.site, on=one.workers) for one in placed], part=0.2
    )
    for reading in readings:
        for remark in reading.remarks:
            report(remark)
    for item in sorted(frozenset.intersection(*(reading.absent for reading in readings))):
        report(f"no file has the item {item!r}; across sites, a label cannot stand for it")
    if len(sites) > 1:
        result = Coordinator(job, placed, settings).mine()
    else:
        snapshot = job.submit(attrgetter("snapshot"), placed[0].site, on=placed[0].workers)
        result = mine_in_parts(job, dict.fromkeys(everyone, snapshot), settings.query)
    for remark in skipped(late=0, duplicates=sum(one.transactions for one in readings) - result.transactions):
        report(remark)
    labels = {item: label for one in readings for item, label in one.labels.items()}
    return result if settings.query.level else replace(result, labels={**labels, **result.labels})


def _open(job: Job, site: Site, pin: str | None) -> Placed:
    workers = [] if pin is None else job.workers(pin, WAIT_FOR_WORKER_SECONDS)
    return Placed(site.path, job.submit(Site.opened, site, on=workers), workers)
