"""Workers that die or are missing, and the service's searches on a cluster that comes and goes."""

import gc
import os
import signal
import threading
import time

import psutil
import pytest

from devtools.broker import free_port
from tests import streams
from tests.algorithms.test_known_answers import EIGHT, PRICES
from tests.distributed.test_sites import on_one_machine
from tidemine import Miner, mine_sites
from tidemine.distributed import ClusterAway, connect, files
from tidemine.distributed.remote import RemoteSearch


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def worker_pids(client):
    """By the workers' names, which they keep when they are restarted."""
    return dict(client.run(lambda dask_worker: (str(dask_worker.name), os.getpid())).values())


def kept_on_workers(client):
    return sum(map(len, client.has_what().values()))


@pytest.mark.parametrize(("after", "is_pinned"), [("totals", False), ("proposals", False), ("tallies", True)])
def test_a_worker_is_killed_in_the_middle_of_a_run(client, write_sites, after, is_pinned):
    rng = streams.seeded("killed")
    sites = [streams.sparse(rng, 200, 30, style=streams.plain_lines) for _ in range(3)]
    paths, victims = write_sites(*sites), [worker_pids(client)["1"]]

    def kill(finished):
        if finished.name == after and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    pins = dict(zip(paths, "011", strict=True)) if is_pinned else None
    result = mine_sites(paths, "hui", client, min_ratio=0.005, pins=pins, on_round=kill)
    assert not victims
    assert list(result) == list(on_one_machine("hui", sites, min_ratio=0.005)) != []
    client.wait_for_workers(2, timeout=60)


def test_a_pinned_file_is_read_by_its_worker(client, tmp_path, write_sites):
    home = os.getcwd()  # noqa: PTH109
    for name, path in zip("01", write_sites(EIGHT[:4], EIGHT[4:]), strict=True):
        (tmp_path / name).mkdir()
        path.rename(tmp_path / name / f"{name}.jsonl")
    client.run(lambda dask_worker: os.chdir(tmp_path / str(dask_worker.name)))
    try:
        pins = {"1.jsonl": "1", "0.jsonl": "0"}
        result = mine_sites(list(pins), "hui", client, pins=pins, prices=PRICES, min_ratio=0.25)
    finally:
        client.run(os.chdir, home)
    assert result.values.tolist() == [160, 150, 116, 84]


def test_a_pin_to_an_unknown_worker_is_named(client, monkeypatch):
    monkeypatch.setattr(files, "WAIT_FOR_WORKER_SECONDS", 0)
    with pytest.raises(ClusterAway, match="no worker called 'north'"):
        mine_sites(["a.csv", "b.csv"], "hui", client, pins={"a.csv": "north"})


def test_a_local_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(pid) for pid in [os.getpid(), *worker_pids(client).values()]]
    sockets = [one for process in processes for one in process.net_connections() if one.status == "LISTEN"]
    assert {one.laddr.ip for one in sockets} == {"127.0.0.1"}


@pytest.fixture
def remote(client):
    remote = RemoteSearch(client.scheduler.address, retry_seconds=0)
    yield remote
    remote.close()


@pytest.mark.parametrize("per_key", [False, True])
def test_batches_are_sent_once_and_freed_when_they_leave(client, remote, per_key):
    events = streams.dense(streams.seeded("remote"), 60, streams.uncertain_lines)
    miner = Miner("uds-fim", batch_size=5, window_batches=4, per_key=per_key, min_confidence=0.5)
    for snapshot in miner.play(events):
        result, expected = remote.mine(snapshot), snapshot.mine()
        assert (list(result), list(result.rules)) == (list(expected), list(expected.rules))
    assert remote.batches_sent == 12
    del miner, snapshot
    gc.collect()
    wait_until(lambda: kept_on_workers(client) == 0)


def endless_search():
    """Many long random baskets, in which the best long patterns are hard to find."""
    miner = Miner("uds-fim", min_value=1, min_length=16, min_count=2, max_seconds=0)
    rng = streams.seeded("endless")
    miner.extend([[str(item) for item in range(400) if rng.random() < 0.5] for _ in range(3000)])
    return miner.snapshot()


def test_stop_ends_the_search_on_the_workers_too(client, remote):
    def searching():
        return sum(client.run(lambda dask_worker: len(dask_worker.active_threads)).values())

    stop = threading.Event()
    stopper = threading.Thread(target=lambda: (wait_until(lambda: searching() == 2), stop.set()))
    stopper.start()
    assert remote.mine(endless_search(), stop=stop).cut_by == "max_seconds"
    stopper.join()
    wait_until(lambda: searching() == 0)


def test_a_scheduler_that_is_not_there_is_named():
    address = f"tcp://127.0.0.1:{free_port()}"
    remote = RemoteSearch(address)
    for _ in range(2):
        with pytest.raises(ClusterAway, match=address):
            remote.mine(Miner("hui").snapshot())


def test_searches_go_on_when_the_workers_are_back():
    miner = Miner("hui", prices=PRICES, batch_size=2)
    miner.extend(EIGHT)
    with connect(workers=1) as client:
        remote = RemoteSearch(client.scheduler.address, retry_seconds=0)
        assert list(remote.mine(miner.snapshot())) == list(miner.mine())
        client.cluster.scale(0)
        wait_until(lambda: not client.nthreads())
        with pytest.raises(ClusterAway, match="no workers"):
            remote.mine(miner.snapshot())
        client.cluster.scale(1)
        client.wait_for_workers(1, timeout=60)
        assert list(remote.mine(miner.snapshot())) == list(miner.mine())
    with pytest.raises(ClusterAway):
        remote.mine(miner.snapshot())
    remote.close()
