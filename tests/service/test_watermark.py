"""The watermark across partitions, the future margin, and late events."""

import random
import time

import pytest

from tests.service.events import LAST_YEAR, at, baskets, essence, library, library_batches

HOUR, DAY = 3600, 86_400
HOURLY = {"algorithm": "hui", "batch_seconds": HOUR, "window_batches": 2, "every_batch": True, "top_k": 3}
NOW = {"items": [{"item": "now", "price": 1}]}


@pytest.fixture
def wait(clock):
    return clock.wait


def shop(days):
    """Open for four hours on each of these days."""
    return [
        event | {"timestamp": event["timestamp"] + day * DAY}
        for day in days
        for event in baskets(40, seed=day, seconds_apart=350)
    ]


def assert_as_in_a_file(running, events):
    assert essence(running.ask()) == library(running.settings(), events)
    assert list(map(essence, running.triggered("batch"))) == library_batches(running.settings(), events)


@pytest.mark.parametrize("seed", range(6))
def test_a_replay_with_closures_and_wild_times_gives_the_windows_of_the_time(service, seed):
    rng, partitions = random.Random(seed), 1 + seed % 3
    running, events = service({"m": HOURLY}, input_partitions=partitions), shop([0, 1, 16, 17])
    wild = {20: 200 * DAY, 39: 3 * DAY, 100: 36_500 * DAY, 125: time.time() - LAST_YEAR}
    for number, event in enumerate(events):
        running.send([event], partition=number % partitions)
        if number in wild:
            running.send([at(wild[number], "wild")], partition=number % partitions)
    for _ in range(40):  # Partition 0 is read far ahead of the others.
        running.step(rng.randint(1, 12), [0] if rng.random() < 0.8 else None)
        if rng.random() < 0.1:
            running.running.pipeline.flush()
            running.restart()
    assert_as_in_a_file(running, events)
    assert running.reasons() == ["future"] * 4


def test_a_stream_so_sparse_that_every_event_is_a_jump(service):
    running, events = service({"m": HOURLY}), [at(day * DAY) for day in range(30)] + [at(29 * DAY + 1)]
    running.send(events)
    assert_as_in_a_file(running, events)
    assert not running.dead_letters


def test_a_partitions_lone_last_event_waits_for_the_others_to_reach_it(service, wait):
    running, events = service({"m": HOURLY}, input_partitions=2), shop([0, 9])
    running.send([events[0], events[50]], partition=1)
    running.send(events[1:50] + events[51:], partition=0)
    running.step(20)
    wait(10)
    running.step(1)
    assert_as_in_a_file(running, events)


@pytest.mark.parametrize("events_before", [0, 3])
def test_a_wild_time_that_nothing_follows_is_refused_and_moves_nothing(service, wait, events_before):
    running = service({"m": HOURLY})
    running.send([at(0)] * events_before + [at(36_500 * DAY if not events_before else 100 * DAY)])
    running.settle()
    running.restart()
    wait(5)
    running.settle()
    assert running.reasons() == ["future"]
    running.send([at(10)])
    assert running.ask()["transactions"] == events_before + 1


def test_a_wild_first_event_is_outvoted(service):
    running = service({"m": HOURLY})
    running.send([at(100 * DAY), *map(at, range(10))])
    assert running.ask()["transactions"] == 10
    assert running.reasons() == ["future"]


def test_a_till_whose_clock_is_in_the_future_is_never_believed(service):
    running, now = service({"m": HOURLY}), time.time() - LAST_YEAR
    running.send([at(now), *[at(now + 5 * HOUR)] * 30, at(now)])
    assert running.ask()["transactions"] == 2


def test_the_margin_can_be_set(service):
    running = service({"m": HOURLY | {"future_seconds": 60}})
    running.send([at(0), at(60), at(121)])
    assert running.ask()["transactions"] == 2


@pytest.mark.parametrize("restarts", [False, True])
def test_a_closed_shops_window_empties_and_it_can_reopen(service, wait, restarts):
    running = service({"m": HOURLY | {"every_seconds": 1}})
    running.send([at(0), at(60)])
    assert running.ask()["transactions"] == 2
    wait(14 * DAY)
    if restarts:
        running.restart()
        running.step()
        wait(2)
    running.settle()
    assert running.triggered("timer")[-1]["transactions"] == 0
    assert running.metric("window_keys", miner="m") == 0
    running.send([at(14 * DAY + 600)])
    assert running.ask()["transactions"] == 1


def test_a_replay_can_be_followed_by_the_present(service):
    running = service({"m": HOURLY})
    running.send([at(0), NOW, NOW])
    assert [pattern["items"] for pattern in running.ask()["patterns"]] == [["now"]]
    assert not running.dead_letters


def test_one_stray_event_from_the_present_leaves_a_replay_be_and_two_in_a_row_end_it(service):
    running = service({"m": HOURLY})
    for size in (1, 2):
        running.send([at(size), NOW])
        assert running.ask()["transactions"] == size
    assert running.reasons() == ["future"] * 2
    running.send([NOW])
    assert [pattern["items"] for pattern in running.ask()["patterns"]] == [["now"]]


def test_the_watermark_does_not_run_on_over_a_backlog_or_an_outage(service, wait):
    running = service({"m": HOURLY})
    running.send([at(0), at(1)])
    running.step(1)
    wait(DAY)
    running.step(0)
    assert running.ask()["transactions"] == 2
    wait(DAY)
    running.running.pipeline.lose_broker()
    running.step()
    running.send([at(2)])
    assert running.ask()["transactions"] == 3


def test_an_instance_that_was_frozen_does_not_run_the_watermark_on_over_what_came_meanwhile(service, wait):
    running = service({"m": HOURLY})
    running.send([at(0)])
    running.ask()
    wait(DAY)
    running.send([at(1)])
    running.running.pipeline.step()
    assert running.ask()["transactions"] == 2


def test_the_watermark_runs_on_from_the_latest_partition_not_the_last_one_read(service, wait):
    running = service({"m": HOURLY}, input_partitions=2)
    running.send([at(9 * DAY)] * 6, partition=0)
    running.send([at(0)] * 6, partition=1)
    assert running.ask()["transactions"] == 6
    wait(3 * HOUR)
    assert running.ask()["transactions"] == 0


def test_a_late_event_joins_its_batch_or_goes_to_the_dead_letters(service):
    running = service({"m": HOURLY})
    running.send([*(at(hour * HOUR) for hour in range(4)), at(2 * HOUR + 5), at(HOUR + 5)])
    assert running.ask()["transactions"] == 3
    assert [(letter["reason"], letter["offset"]) for letter in running.dead_letters] == [("late", "5")]
    assert running.metric("late_events_total", miner="m") == 1


def test_keys_in_other_partitions_share_the_watermark(service):
    running = service({"m": HOURLY | {"per_key": True}}, input_partitions=2)
    running.send([at(0)], "closed", partition=0)
    running.send([at(hour * HOUR) for hour in range(5)], "open", partition=1)
    assert [running.ask(key=key)["transactions"] for key in ("closed", "open")] == [0, 2]


def test_a_partition_that_is_ahead_is_paused_before_it_fills_the_memory(service):
    running = service({"m": HOURLY}, input_partitions=2, limits={"window_megabytes": 0.06})
    events = baskets(6000, seconds_apart=60)
    running.send(events[::4], partition=0)
    running.send([event for number, event in enumerate(events) if number % 4], partition=1)
    while running.running.pipeline.starts() != running.running.ends:
        running.step(40)
        running.running.pipeline.flush()
        assert not running.running.pipeline.is_full
    assert_as_in_a_file(running, events)


def test_a_lone_key_beside_empty_partitions_moves_the_watermark(service):
    miner = {"algorithm": "hui", "window_batches": 0, "batch_seconds": 3600, "per_key": True}
    running = service({"m": miner}, input_partitions=3)
    running.send([at(0), at(1)], key="north", partition=2)
    assert running.ask(key="north")["transactions"] == 2
