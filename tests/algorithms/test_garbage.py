"""The library leaves the garbage collector as it found it, and does not depend on it."""

import gc
import random
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from tidemine import Miner
from tidemine.queries.incremental import incremental_miner_of


@pytest.fixture
def collector():
    yield gc
    gc.enable()


def test_iterating_on_two_threads_leaves_the_collector_on(collector, monkeypatch):
    miner = Miner("uds-fim")
    miner.add(["a", "b"])
    result, disable, enable = miner.mine(), gc.disable, gc.enable
    paused, second_has_looked, resumed = threading.Event(), threading.Event(), threading.Event()

    def disable_in_the_worst_order():
        """The second thread looks while the first has paused the collector, and pauses it afterwards."""
        if not paused.is_set():
            disable()
            paused.set()
            second_has_looked.wait(0.2)
        else:
            second_has_looked.set()
            resumed.wait(5)
            disable()

    monkeypatch.setattr(gc, "disable", disable_in_the_worst_order)
    monkeypatch.setattr(gc, "enable", lambda: (enable(), resumed.set()))
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(list, result)
        paused.wait(5)
        assert pool.submit(list, result).result() == first.result()
    assert gc.isenabled()


def test_a_dropped_window_is_freed_without_the_collector(collector):
    rng = random.Random(1)
    baskets = [[f"i{rng.randrange(40)}" for _ in range(4)] for _ in range(2240)]
    miner = Miner("uds-fim", batch_size=20, window_batches=110, min_ratio=0.05)
    miner.extend(baskets[:2200])
    miner.mine()
    gc.disable()
    for start in (2200, 2220):  # The second small move starts incremental mining.
        miner.extend(baskets[start : start + 20])
        miner.mine()
    held = [weakref.ref(miner.snapshot().window_id), weakref.ref(incremental_miner_of(miner.snapshot()))]
    del miner
    assert [one() for one in held] == [None, None]
