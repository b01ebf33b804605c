"""Revised and voided streams through the whole service, which crashes now and then."""

import pytest

from tests import streams
from tests.agreement import assert_agrees
from tests.algorithms.test_conformance import WINDOWS
from tests.oracle import Oracle
from tests.service import faults
from tests.service.events import at, essence
from tests.service.on_kafka import until
from tidemine.result import from_json

FEED = {"ids": "unique", "void_when": {"action": "void"}}
QUERY = {"min_value": 2}


def miner(algorithm, window):
    return {"algorithm": algorithm, "window_batches": 0, "every_batch": True} | WINDOWS[window] | QUERY


def corrected(rng, count):
    """Only Debezium's envelope can say that an event is an update, so those are left out."""
    events = streams.corrected(rng, streams.dense(rng, count, longest=3))
    return [event for event in events if event.get("action") != "revise"]


def assert_right(running, algorithm, window, events):
    for key, expected in Oracle(algorithm, ids="unique", **WINDOWS[window]).extend(events).windows.items():
        assert_agrees(from_json(running.ask(key=key)), expected, QUERY)


@pytest.mark.parametrize("algorithm", ["shau", "sum"])
@pytest.mark.parametrize("window", ["landmark", "sliding", "timed", "keyed"])
@pytest.mark.parametrize("seed", streams.seeds(1))
def test_crashes_change_no_result(service, algorithm, window, seed):
    rng = streams.seeded(algorithm, window, seed)
    events = corrected(rng, 90)
    if (algorithm, window) == ("sum", "timed"):
        # Keys that are out of step start a batch later than a file does, which the oracle's rise follows.
        events = [event | {"key": "one"} for event in events]
    steady, crashing = (service({"m": miner(algorithm, window)}, events=FEED) for _ in range(2))
    steady.send(events)
    crashing.send(events)
    for _ in range(25):
        crashing.step(rng.randint(1, 15))
        if rng.random() < 0.6:
            crashing.running.pipeline.flush()
        crashing.restart()
    for running in (steady, crashing):
        assert_right(running, algorithm, window, events)
    published = [sorted(map(essence, running.triggered("batch")), key=str) for running in (steady, crashing)]
    assert published[0] == published[1] != []


@pytest.mark.parametrize("change", [{"action": "void"}, {"items": [{"item": "bread", "price": 5}]}])
@pytest.mark.parametrize("at_once", [1, 11, 12])
def test_a_change_after_its_batch_has_closed_is_not_in_that_result_wherever_polls_end(
    service, change, at_once
):
    running = service({"m": miner("shau", "timed")}, events=FEED)
    events = [at(seconds) | {"id": str(seconds)} for seconds in range(11)]
    running.send([*events, at(13) | {"id": "1"} | change])
    for _ in range(12):
        running.step(at_once)
    running.settle()
    assert [(result["transactions"], result["total"]) for result in running.triggered("batch")] == [(10, 10)]


@pytest.mark.slow
def test_a_service_that_is_killed_around_its_commits(deploy):
    rng = streams.seeded("killed")
    events = corrected(rng, 150)
    service, third = deploy({"m": miner("hui", "sliding")}, events=FEED), len(events) // 3
    for number, moment in enumerate(["after_commit", "before_commit"]):
        service.send(events[number * third : (number + 1) * third])
        instance = service.spawn(command=faults.command(moment, 2))
        until(lambda instance=instance: service.request() and instance.process.poll() is not None)
    service.send(events[2 * third :])
    service.start()
    assert_right(service, "hui", "sliding", events)
