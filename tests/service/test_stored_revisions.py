"""Revisions and voids in the stored state, and what the windows' bookkeeping weighs."""

import gc
import tracemalloc

import pytest

from tests import streams
from tests.agreement import assert_agrees
from tests.algorithms.test_conformance import WINDOWS
from tests.algorithms.test_revisions import columns
from tests.oracle import Oracle
from tests.service.events import baskets, essence, library
from tidemine.settings import Settings
from tidemine.stream import Stream
from tidemine_service.checkpoint.window_log import WindowLog

LANDMARK = {"algorithm": "hui", "batch_size": 100, "window_batches": 0}


def stored_bytes(running):
    return sum(len(value) for store in running.stores.values() for value in store.values())


def edited(event, price):
    return event | {"items": [{"item": "edited", "price": price}]}


@pytest.mark.parametrize("algorithm", ["sum", "uds-fim", "ihuqi"])
@pytest.mark.parametrize("window", ["landmark", "sliding", "timed", "timed-sliding", "keyed", "keyed-timed"])
@pytest.mark.parametrize("seed", streams.seeds(1))
def test_corrections_outlast_restarts(algorithm, window, seed):
    rng, settings = streams.seeded(algorithm, window, seed), Settings.of(algorithm, **WINDOWS[window])
    events, documents = streams.corrected(rng, streams.dense(rng, 90, longest=3)), {}
    stream = Stream(settings)
    log = WindowLog("m", stream)
    for start in range(0, len(events), 3):
        stream.offer(columns(events[start : start + 3], "unique"))
        state, edits = log.capture(stream.take_changed())()
        documents = {name: value for name, value in documents.items() if name not in edits}
        documents |= {name: encode() for name, encode in edits.items() if encode}
        if rng.random() < 0.15 or start + 3 >= len(events):
            clock, stream = stream.watermark, Stream(settings)
            (log := WindowLog("m", stream)).restore(state, documents)
            stream.advance(clock or 0)
    query = {"min_value": 2}
    for key, expected in Oracle(algorithm, ids="unique", **WINDOWS[window]).extend(events).windows.items():
        assert_agrees(stream.snapshot(key).mine(settings.ask(**query)), expected, query)


def test_a_revision_is_published_by_the_timer_and_stored_as_one_row(service):
    running, events = service({"m": LANDMARK | {"every_seconds": 1}}), baskets(5000, ids=True)
    running.send(events)
    running.wait(2)
    before = dict(running.stores[-1])
    events[7] = edited(events[7], 1000)
    running.send([events[7]])
    running.wait(2)
    assert running.metric("corrections_total", miner="m", kind="revisions") == 1
    assert essence(running.triggered("timer")[-1]) == library(running.settings(), events)
    written = [value for key, value in running.stores[-1].items() if b"segment" in key and key not in before]
    assert [len(value) < 600 for value in written] == [True]
    running.restart()
    assert essence(running.ask()) == library(running.settings(), events)


def test_endless_revisions_keep_the_state_bounded(service):
    running, events, sizes = service({"m": LANDMARK}), baskets(3000, ids=True), []
    running.send(events)
    for price in range(1, 16):
        events[:2400] = [
            edited(event, price) if row % 10 else event for row, event in enumerate(events[:2400])
        ]
        running.send(events[:2400])
        running.settle()
        sizes.append(stored_bytes(running))
        if price % 6 == 0:
            running.restart()
    assert max(sizes) < 4 * sizes[0]
    running.restart()
    assert essence(running.ask()) == library(running.settings(), events)


@pytest.mark.parametrize(
    ("table", "keys"),
    [({"per_key": True}, 5000), ({"batch_size": 1}, 1), ({"per_key": True, "batch_size": 2}, 500)],
)
def test_the_memory_limit_sees_what_the_service_holds(service, table, keys):
    events = [event | {"key": f"store {row % keys}"} for row, event in enumerate(baskets(5000, ids=True))]
    running = service({"m": LANDMARK | table})
    running.send(events[:10])
    running.settle()
    running.send(events[10:])
    tracemalloc.start()
    try:
        running.settle()
        running.stores[0 if table.get("per_key") else -1].clear()
        gc.collect()
        held = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert held / 1.5 < running.running.pipeline.nbytes < held * 1.5
