"""The pipeline gives the library's results, however often it crashes."""

import random

import pytest

from tests.service.events import baskets, essence, library, library_batches
from tidemine.settings import ALGORITHMS
from tidemine_service.checkpoint.errors import StateError

WINDOWS = {
    "sliding": {"batch_size": 7, "window_batches": 3},
    "damped": {"batch_size": 5, "decay": 0.25},
    "landmark": {"batch_size": 20, "window_batches": 0},
    "by time": {"batch_seconds": 60, "window_batches": 4},
    "by key": {"batch_size": 4, "window_batches": 2, "per_key": True},
    "by key and time": {"batch_seconds": 60, "window_batches": 2, "per_key": True},
    "landmark by key and time": {"batch_seconds": 120, "window_batches": 0, "per_key": True},
}
SLIDING = {"algorithm": "hui", "batch_size": 10, "window_batches": 5}


def by_window(results):
    return sorted(results, key=lambda result: (result["key"] or "", result["last_batch"]))


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_crashes_change_no_result(service, algorithm, window):
    rng = random.Random(f"{algorithm} {window}")
    query = {"min_value": 20, "reinduction": 9} if algorithm == "sum" else {"top_k": 5}
    miner = {"algorithm": algorithm, "every_batch": True} | WINDOWS[window] | query
    running = service({"m": miner}, checkpoint_seconds=0.01)
    events = [event | {"key": rng.choice("abc")} for event in baskets(150, seconds_apart=7, ids=True)]
    for _ in range(20):  # Duplicates, and events that are late for their batch or their window.
        place = rng.randrange(30, 140)
        events.insert(place, events[place - rng.randrange(1, 30)] | rng.choice([{}, {"id": f"other{place}"}]))

    for start in range(0, len(events), 17):
        running.send(events[start : start + 17])
        running.step(rng.randint(1, 30))
        if rng.random() < 0.4:
            running.settle()
        if rng.random() < 0.7:
            running.restart()

    for key in "abc" if miner.get("per_key") else [None]:
        assert essence(running.ask(key=key)) == library(running.settings(), events, key)
    published = [essence(result) for result in running.triggered("batch")]
    assert by_window(published) == by_window(library_batches(running.settings(), events))
    assert len({letter["offset"] for letter in running.dead_letters}) == len(running.dead_letters)


def test_known_ids_survive_a_crash(service):
    running, events = service({"m": SLIDING}), baskets(10, ids=True)
    running.send(events)
    running.settle()
    running.restart()
    running.send([*events, events[0] | {"items": [], "timestamp": events[1]["timestamp"]}])
    assert running.ask()["transactions"] == 11
    assert running.metric("duplicates_total", miner="m") == 10
    assert not running.dead_letters


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"top_k": 3, "every_seconds": 5}, 50),
        ({"window_batches": 2}, 20),
        ({"decay": 0.5}, 50),
        ({"window_batches": 9}, 50),
    ],
)
def test_changing_the_query_or_the_span_keeps_the_window(service, change, kept):
    running, events = service({"m": SLIDING}), baskets(100)
    running.send(events)
    running.settle()
    running.restart({"m": SLIDING | change})
    assert running.ask()["patterns"] == library(running.settings(), events[-kept:])["patterns"]


def test_a_window_that_shrinks_and_grows_does_not_get_back_what_left(service):
    running = service({"m": SLIDING})
    running.send(baskets(100))
    running.settle()
    for batches in (2, 9, 9):
        running.restart({"m": SLIDING | {"window_batches": batches}})
        assert running.ask()["transactions"] == 20


@pytest.mark.parametrize(
    "change",
    [
        {"algorithm": "shau"},
        {"batch_size": 11},
        {"per_key": True},
        {"exclude_items": ["bag"]},
        {"batch_size": None, "batch_seconds": 5},
    ],
)
def test_changing_what_the_window_means_is_refused(service, change):
    running = service({"m": SLIDING})
    running.settle()
    with pytest.raises(StateError, match=f"{next(iter(change))} .* `tidemine reset m`"):
        running.restart({"m": SLIDING | change})


def test_an_added_miner_starts_where_the_others_are_and_leaves_them_alone(service):
    running, events = service({"m": SLIDING}), baskets(45)
    running.send([*events[:30], b"junk"])
    running.settle()
    running.restart({"m": SLIDING, "new": SLIDING | {"algorithm": "shau"}})
    running.send(events[30:])
    assert essence(running.ask()) == library(running.settings(), events)
    assert essence(running.ask("new")) == library(running.settings("new"), events[30:])
    assert running.reasons() == ["not_json"]


def test_a_changed_price_applies_to_later_events(service):
    running = service({"m": SLIDING | {"prices": {"jam": 1}}})
    running.send([{"items": ["jam"]}])
    running.settle()
    running.restart({"m": SLIDING | {"prices": {"jam": 10}}})
    running.send([{"items": ["jam"]}])
    assert running.ask()["total"] == 11


def test_half_gathered_transactions_survive_a_crash(service):
    running = service({"m": SLIDING}, gather={"by": "id", "seconds": 60})

    def line(receipt, item, second):
        return {"id": receipt, "item": item, "price": 2, "timestamp": 1_700_000_000 + second}

    running.send([line("r", "bread", 0), b"junk"])
    running.settle()
    running.restart()
    running.send([line("r", "jam", 1), line("r", "tea", 500)])
    assert running.ask(min_length=2)["patterns"] == [{"items": ["bread", "jam"], "value": 4, "count": 1}]
    assert running.reasons() == ["not_json"]
