"""One wrong clock, a producer's or the service's own, costs no other key an event."""

import random

import pytest

from tests.service.events import LAST_YEAR, at, baskets, essence, examples, library, library_batches

MINUTE, HOUR = 60, 3600
STORES = {"m": {"algorithm": "hui", "per_key": True, "batch_seconds": 300, "window_batches": 12}}


@pytest.fixture
def now(clock):
    """Puts the clock ten seconds before a batch ends, and gives its time as `at` counts."""
    clock.wait(300 - clock.wall() % 300 + 290)
    return clock.wall() - LAST_YEAR


def sales(running, key):
    return running.ask(key=key)["transactions"]


@pytest.mark.parametrize("partitions", [1, 2])
def test_a_live_sale_from_the_future_waits_and_the_watermark_stays_at_the_present(service, now, partitions):
    running = service(STORES, input_partitions=partitions)
    running.send([at(now - 300 * age) for age in range(11, -1, -1)], "right")
    for ahead in (59, 118, 177):
        running.send([at(now + ahead * MINUTE)], "fast", partitions - 1)
        assert sales(running, "right") == 12
        running.restart()
    assert running.reasons() == ["future"] * 2
    running.wait(0.5)
    assert running.metric("watermark_seconds", miner="m") == LAST_YEAR + now
    running.wait(59 * MINUTE)
    assert sales(running, "fast") == 1


@pytest.mark.parametrize("partitions", [1, 2])
@pytest.mark.parametrize("ahead", [10 * MINUTE, 59 * MINUTE, 3 * HOUR])
@pytest.mark.parametrize("rate", [0.1, 1, 8])
def test_a_fast_key_in_a_replay_costs_the_others_nothing(service, partitions, ahead, rate):
    running, rng = service(STORES, input_partitions=partitions), random.Random(ahead)
    right = [at(minute * MINUTE) | {"key": "right"} for minute in range(120)]
    for minute, event in enumerate(right):
        count = (int(rate) or minute % 10 == 8) if minute else 0
        running.send([at(minute * MINUTE + ahead)] * count, "fast", partitions - 1)
        running.clock.wait(0.01)
        running.send([event])
    for _ in range(30):
        running.step(rng.randint(1, 40))
        if rng.random() < 0.1:
            running.running.pipeline.flush()
            running.restart()
    assert essence(running.ask(key="right")) == library(running.settings(), right, "right")
    assert b"right" not in [letter["key"] for letter in running.dead_letters]


@pytest.mark.parametrize("behind", [50 * MINUTE, 3 * HOUR])
@pytest.mark.parametrize("slow_sales_after", [0, 20])
def test_a_slow_key_neither_hides_nor_outvotes_a_live_one(service, now, behind, slow_sales_after):
    running = service(STORES)
    running.send([at(now - behind)] * 20, "slow")
    running.send([at(now)], "right")
    running.send([at(now - behind + 1)] * slow_sales_after, "slow")
    assert sales(running, "right") == 1


def test_a_key_that_goes_on_alone_moves_the_watermark_during_a_backlog(service):
    running = service(STORES)
    running.send([at(0)], "closed")
    running.send([at(second * 10) for second in range(4000)], "open")
    running.step(3500)
    running.running.pipeline.flush()
    assert running.metric("window_keys", miner="m") == 1


@pytest.mark.parametrize("poll", [1, 7, 1000])
def test_keys_in_step_give_the_windows_of_a_file_however_polls_fall(service, poll):
    running = service({"m": STORES["m"] | {"window_batches": 2, "every_batch": True, "top_k": 3}})
    events = [event | {"key": "abc"[n % 3]} for n, event in enumerate(baskets(90, seconds_apart=20))]
    events.insert(80, at(5) | {"key": "a"})
    running.send(events)
    for _ in range(0, len(events), poll):
        running.step(poll)
    running.ask(key="a")
    results = list(map(essence, running.triggered("batch")))
    assert sorted(results, key=str) == sorted(library_batches(running.settings(), events), key=str)
    assert running.reasons() == ["late"]


def test_the_services_own_clock_may_run_fast_for_a_while(service, clock, now):
    running = service(STORES)
    running.send([at(now - 300 * age) for age in range(11, -1, -1)], "right")
    running.settle()
    clock.error = 50 * MINUTE
    for _ in range(3):
        running.wait(2)
    clock.error = 0
    running.send([at(now + 6)], "right")
    assert sales(running, "right") == 13


def test_a_start_with_a_fast_clock_makes_no_later_event_late(service, clock, now):
    running = service({"m": STORES["m"] | {"window_batches": 2}})
    running.send([at(now)], "right")
    running.ask(key="right")
    clock.error = 50 * MINUTE
    running.restart()
    running.wait(2)
    clock.error = 0
    running.send([at(now + 2)] * 2, "right")
    assert sales(running, "right") == 2
    running.restart()
    assert sales(running, "right") == 2
    assert not running.dead_letters


def test_an_answer_for_a_key_waits_for_the_backlog_that_hides_its_events(service):
    running = service(STORES, input_partitions=2)
    running.send([at(minute * 5 * MINUTE) for minute in range(11)], "small", partition=0)
    running.send([at(second * 10) for second in range(330)], "large", partition=1)
    for _ in range(12):
        running.request(key="small")
        running.step(30)
        running.send([at(3300)], "large", partition=1)
    running.settle()
    assert [result["transactions"] for result in running.results] == [11] * 12


def test_a_restart_does_not_forget_the_first_stray_event_from_the_present(service, now):
    running = service(STORES)
    running.send([at(0), at(now)], "a")
    assert running.ask(key="a")["last_batch"] == LAST_YEAR // 300
    running.restart()
    running.send([at(now)], "a")
    assert running.ask(key="a")["last_batch"] == (LAST_YEAR + now) // 300
    assert running.reasons() == ["future"]


def test_crashes_change_nothing_where_keys_are_out_of_step(service):
    rng, miners = (
        random.Random(0),
        {"m": STORES["m"] | {"window_batches": 3, "every_batch": True, "top_k": 3}},
    )
    skews = {"a": 0, "b": 0, "fast": 50 * MINUTE, "slow": -20 * MINUTE}
    events = [
        event | {"key": (key := rng.choice(list(skews))), "timestamp": event["timestamp"] + skews[key]}
        for event in baskets(200, seconds_apart=70)
    ]
    steady, crashing = service(miners), service(miners)
    for running in (steady, crashing):
        running.send(events)
    for _ in range(20):
        crashing.step(rng.randint(1, 15))
        crashing.running.pipeline.flush()
        crashing.restart()
    for key in skews:
        assert essence(crashing.ask(key=key)) == essence(steady.ask(key=key))
    published = [sorted(map(essence, running.triggered("batch")), key=str) for running in (steady, crashing)]
    assert published[0] == published[1]
    assert {letter["key"] for letter in crashing.dead_letters} == {b"slow"}


@pytest.mark.parametrize("seed", sorted({*range(examples(10)), 60, 98}))
def test_right_clocks_are_never_taken_for_wrong_ones(service, seed):
    rng, events, seconds = random.Random(seed), [], 0
    partitions, keys = rng.randint(1, 4), "abcde"[: rng.randint(1, 5)]
    running = service(STORES, input_partitions=partitions)
    homes = {key: rng.randrange(partitions) for key in keys}
    for _ in range(rng.randint(1, 60)):
        seconds += rng.choice([0, 1, 50, 200, 900, 3000])
        events.append(at(seconds) | {"key": (key := rng.choice(keys))})
        running.send(events[-1:], partition=homes[key])
        running.clock.wait(rng.choice([0, 0.001]))
    for _ in range(10):
        running.step(rng.randint(1, 10), [rng.randrange(partitions)])
        if rng.random() < 0.2:
            running.running.pipeline.flush()
            running.restart()
    for key in keys:
        assert essence(running.ask(key=key)) == library(running.settings(), events, key)
    assert not running.dead_letters
