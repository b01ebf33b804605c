"""The pipeline moves the metrics that the alerts watch."""

import pytest

from tests.service.events import at
from tidemine.snapshot import Snapshot

MINER = {"m": {"algorithm": "hui", "window_batches": 2}}
NO_PRICE = {"items": ["jam"]}


@pytest.mark.parametrize(
    ("bad", "miner", "settings"),
    [
        (NO_PRICE, "m", {}),
        (b"{", "", {}),
        (NO_PRICE | {"store": "north", "key": "order 7"}, "m", {"events": {"key": "store"}}),
    ],
)
def test_a_wholly_rejected_key_is_counted_until_it_is_heard_again(service, bad, miner, settings):
    shop = service(MINER, **settings)
    for _ in range(10):
        shop.clock.wait(10)
        assert shop.metric("rejected_keys", miner=miner) == 0
        shop.send([bad], key="north")
        shop.send([at(0) | {"store": "south"}, *[NO_PRICE | {"store": "south"}, b"{"] * 10], key="south")
        shop.step()

    assert shop.metric("rejected_keys", miner=miner) == 1
    assert shop.monitor.view()["rejected_keys"] == [(miner, "north")]

    shop.send([at(0) | {"store": "north"}], key="north")
    shop.step()
    assert shop.metric("rejected_keys", miner=miner) == 0


def test_a_key_in_two_partitions_is_counted(service):
    shop = service({"m": MINER["m"] | {"per_key": True}}, input_partitions=2)
    for key, partition in [("north", 0), ("south", 1), ("east", 1)]:
        shop.send([at(0)], key, partition)
    shop.settle()
    assert shop.metric("split_keys", miner="m") == 0

    shop.send([at(0)], "north", 1)
    shop.settle()
    assert shop.metric("split_keys", miner="m") == 1


def test_a_failed_search_is_counted(service, monkeypatch):
    shop = service(MINER)
    shop.send([at(0)])
    shop.ask()
    assert shop.metric("search_failures_total", miner="m") == 0

    monkeypatch.setattr(Snapshot, "mine", lambda *_, **__: 1 / 0)
    assert "ZeroDivisionError" in shop.ask(top_k=1)["error"]
    assert shop.metric("search_failures_total", miner="m") == 1
