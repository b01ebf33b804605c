"""Bundles, levels, comparisons, suggestions and labels, through a real broker."""

import json
import random

import pytest

import tidemine
from tests.service.events import LAST_YEAR, essence
from tests.service.on_kafka import until
from tidemine.output.json import json_patterns

CATALOGUE = {f"i{n}": {"label": f"Item {n}", "price": 1 + n, "aisle": f"aisle {n % 5}"} for n in range(30)}
WINDOW = {"algorithm": "hui", "batch_size": 100, "window_batches": 6, "catalogue": CATALOGUE}


def shop():
    """i1 goes with i2 throughout, and i3 comes in with the last 200 baskets, in the north."""
    rng, events = random.Random(0), []
    for number in range(600):
        key = rng.choice(["north", "south", "east"])
        items = {f"i{n}" for n in rng.sample(range(4, 30), rng.randint(4, 5))}
        items |= {"i1", "i2"} if rng.random() < 0.15 else set()
        items |= {"i3"} if number >= 400 and key == "north" else set()
        events.append({"key": key, "timestamp": LAST_YEAR + number, "items": sorted(items)})
    return events


def fed(settings, events):
    miner = tidemine.Miner(settings)
    miner.extend(events)
    return miner


def test_every_kind_of_question_has_the_librarys_answer(deploy):
    miners = {"m": WINDOW, "stores": WINDOW | {"per_key": True}}
    miners["trend"] = WINDOW | {"recent_batches": 2, "every_seconds": 0.05}
    service, events = deploy(miners, input_partitions=2), shop()
    service.send(events, partition=0)
    service.start()
    miner, stores = fed(service.settings(), events), fed(service.settings("stores"), events)

    bundles = service.ask(min_affinity=2, distinct=True)
    assert essence(bundles) == essence(miner.mine(min_affinity=2, distinct=True))
    assert [pattern["items"] for pattern in bundles["patterns"]] == [["i1", "i2"]]
    assert bundles["labels"] == {"i1": "Item 1", "i2": "Item 2"}
    for query in ({"level": "aisle"}, {"across": "aisle", "min_length": 2}, {"closed": True}):
        assert essence(service.ask(top_k=8, **query)) == essence(miner.mine(top_k=8, **query))

    span = {"since": LAST_YEAR + 400, "until": LAST_YEAR + 600}
    for answer, expected in [
        (service.ask(compare={"recent_batches": 2}), miner.compare(recent_batches=2)),
        (service.ask(compare=span), miner.compare(**span)),
        (service.ask("stores", compare={"key": "north"}), stores.compare(key="north")),
    ]:
        assert essence(answer) == essence(expected)
        assert [pattern["items"] for pattern in answer["patterns"] if pattern["significant"]] == [["i3"]]
    rows = json.loads(json_patterns(miner.compare(recent_batches=2)))
    until(lambda: any(result["patterns"] == rows for result in service.triggered("timer")))

    offered = service.ask(suggest=["i1", "new"], top_k=3)
    assert offered["suggestions"] == miner.suggest(["i1", "new"], top_k=3).to_dict()["suggestions"]
    assert (offered["suggestions"][0]["item"], offered["unknown"]) == ("i2", ["new"])


@pytest.mark.parametrize(
    ("miner", "fields", "words"),
    [
        ("m", {"level": "isle"}, "it has aisle"),
        ("m", {"compare": {"recent_batches": 6}}, "has no transactions"),
        ("m", {"suggest": ["i1"], "level": "isle"}, "it has aisle"),
        ("stores", {"compare": {"key": "west"}}, "'west' has no window"),
    ],
)
def test_a_question_that_the_window_cannot_answer_is_no_failed_search(service, miner, fields, words):
    running = service({"m": WINDOW, "stores": WINDOW | {"per_key": True}})
    running.send(shop())
    assert words in running.ask(miner, **fields)["error"]
    assert running.metric("search_failures_total", miner=miner) == 0


def test_a_timers_comparison_waits_until_both_sides_have_events_and_ends_when_one_has_none(service):
    window = {"algorithm": "hui", "batch_seconds": 600, "window_batches": 6, "default_price": 1}
    running = service({"m": window | {"recent_batches": 1, "every_seconds": 1}})
    for seconds in (0, 600):
        running.send([{"timestamp": LAST_YEAR + seconds, "items": [f"at {seconds}"]}])
        running.ask(compare=False)
        running.wait(1)
    running.wait(600)
    results = running.triggered("timer")
    assert [len(result["patterns"]) for result in results] == [2, 0]
    assert [pattern["change"] for pattern in results[-1]["left"]] == [1, -1]
