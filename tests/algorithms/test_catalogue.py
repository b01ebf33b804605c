"""The catalogue, profit, prices that change, and where batches by time begin."""

import math
import pickle
from dataclasses import replace
from datetime import date

import numpy as np
import pytest

from tests import streams
from tests.agreement import assert_agrees
from tests.oracle import Oracle
from tidemine import InputError, Miner, SettingError
from tidemine.events import to_transactions
from tidemine.model.catalogue import Catalogue
from tidemine.model.live_catalogue import LiveCatalogue


def singles(miner):
    return {pattern.items[0]: pattern.value for pattern in miner.mine(max_length=1)}


def with_costs(events):
    costs = [line.get("cost", math.nan) for event in events for line in event["items"]]
    return replace(to_transactions(events), costs=np.array(costs, float))


def test_a_price_comes_from_the_line_the_table_the_catalogue_or_the_default():
    catalogue = {item: {"price": 3} for item in "abc"} | {"d": {"label": "Dates"}}
    miner = Miner("hui", prices={"a": 2, "b": 2}, catalogue=catalogue, default_price=4)
    miner.add([{"item": "a", "price": 1}, "b", "c", "d"])
    assert singles(miner) == {"a": 1, "b": 2, "c": 3, "d": 4}
    assert miner.mine().labels == {"d": "Dates"}


@pytest.mark.parametrize("algorithm", ["shau", "hui", "sum", "ihuqi"])
@pytest.mark.parametrize("seed", streams.seeds(5))
def test_profit_agrees_with_the_oracle(algorithm, seed):
    rng = streams.seeded(algorithm, seed)
    events = streams.dense(rng, 40, streams.messy_lines)
    for line in (line for event in events for line in event["items"]):
        line |= {"cost": rng.choice(streams.PRICES)} if rng.random() < 0.5 else {}
        if rng.random() < 0.3:
            line.pop("price", None)
    catalogue = {
        name: {column: rng.choice(streams.PRICES) for column in ("price", "cost")} for name in streams.NAMES
    }
    settings = {"utility": "profit", "catalogue": catalogue, "batch_size": 7}
    miner = Miner(algorithm, **settings)
    miner.extend(with_costs(events))
    assert_agrees(miner.mine(), Oracle(algorithm, **settings).extend(events).windows[None], {})


def test_cost_comes_off_before_rounding():
    miner = Miner("hui", utility="profit", catalogue={"a": {"price": 1000000.00035, "cost": 1000000.0001}})
    miner.add(["a"])
    assert singles(miner) == {"a": 0.0002}


def test_profit_refuses_an_item_with_no_cost_at_once():
    miner = Miner(
        "hui", utility="profit", default_price=2, catalogue={"a": {"cost": 1}}, exclude_items=["bag"]
    )
    miner.add(["a", "bag"])
    with pytest.raises(InputError, match="item 'b' has no cost"):
        miner.add(["a", "b"])
    assert singles(miner) == {"a": 1}


def test_a_transaction_is_priced_as_of_its_own_time():
    miner = Miner("hui", utility="profit", catalogue={"a": {"price": 2, "cost": 1}})
    miner.update_catalogue({"a": {"price": 11, "cost": 1}, "b": {"price": 5, "cost": 0}}, since=100)
    miner.update_catalogue({"a": {"price": 102, "cost": 2, "label": "Apple"}, "b": None}, since=200)
    miner.extend({"timestamp": time, "items": ["a"]} for time in (250, 99, 100, 199, None))
    miner.add({"timestamp": 50, "items": ["b"]})
    with pytest.raises(InputError, match="item 'b' has no price"):
        miner.add({"timestamp": 200, "items": ["b"]})
    assert singles(pickle.loads(pickle.dumps(miner))) == {"a": 100 + 1 + 10 + 10 + 100, "b": 5}


def test_a_change_leaves_held_rows_and_snapshots_alone():
    miner, sale = Miner("hui", catalogue={"a": {"price": 1, "aisle": "x"}}), to_transactions([["a"]])
    miner.extend(sale)
    before = miner.snapshot()
    miner.update_catalogue({"a": {"price": 10, "aisle": "y"}})
    with pytest.raises(SettingError, match="price of item 'b'"):
        miner.update_catalogue({"a": {"price": 100}, "b": {"price": "dear"}})
    miner.extend(sale)
    assert singles(miner) == {"a": 11}
    assert [each.catalogue.column("aisle") for each in (before, miner.snapshot())] == [{"a": "x"}, {"a": "y"}]


def test_a_live_catalogue_keeps_only_changes_and_can_forget_them():
    live = LiveCatalogue(Catalogue({"a": {"price": 1}, "b": {"price": 1}}))
    for since, price in enumerate([1, 2, 2, 3, 4]):
        live.replace(Catalogue({"a": {"price": price}}), since)
    assert [listing[:2] for listing in live.listings("a")] == [(-math.inf, 1), (1, 2), (3, 3), (4, 4)]
    live.forget_before(3.5)
    assert [listing.price for listing in live.listings("a")] == [3, 4]
    assert live.current.items == ("a",)


def test_a_catalogue_holds_text_and_says_which_columns_it_has():
    catalogue = Catalogue({7: {"aisle": 3.0, "brand": None}, "cafe\u0301": {"aisle": "", "price": "2.5"}})
    assert (catalogue.column("aisle"), catalogue.column("brand")) == ({"7": "3"}, {})
    assert catalogue.prices == {"caf\xe9": 2.5}
    with pytest.raises(SettingError, match="no text column 'isle': it has aisle, brand"):
        catalogue.column("isle")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"catalogue": {"a": 2}}, "item 'a' needs a row"),
        ({"catalogue": {"a": {"cost": math.inf}}}, "cost of item 'a' must be a number"),
        ({"catalogue": {"a": {"tags": ["x"]}}}, "tags of item 'a' must be text"),
        ({"catalogue": ["a"]}, "must map each item"),
        ({"algorithm": "uds-fim", "utility": "profit"}, "does not apply to uds-fim"),
        ({"batch_origin": "2024-01-01"}, "set batch_seconds"),
        ({"batch_origin": "Monday", "batch_seconds": 1}, "must be a time such as"),
    ],
)
def test_a_wrong_setting_is_named(settings, cause):
    with pytest.raises(SettingError, match=cause):
        Miner(**{"algorithm": "hui"} | settings)


def test_a_price_table_that_no_line_used_gets_a_remark():
    miner = Miner("hui", prices={"a": 1, "b": 1}, default_price=1)
    miner.add([{"item": "a", "price": 2}, "c"])
    assert ["No line took its price from prices" in remark for remark in miner.remarks] == [True]
    miner.add(["b"])
    assert miner.remarks == []


@pytest.mark.parametrize("monday", ["2024-01-01", date(2030, 1, 7), 4 * 86400, "2024-01-01T01:00+01:00"])
def test_weeks_can_start_on_monday(monday):
    miner = Miner("uds-fim", batch_seconds=7 * 86400, batch_origin=monday)
    days = ["2024-03-03T23:59:59", "2024-03-04T00:00:00", "2024-03-07T00:00:00", "2024-03-10T23:59:59"]
    miner.extend({"timestamp": day, "items": ["a"]} for day in days)
    assert [(batch.number, len(batch)) for batch in miner.snapshot().batches] == [(2825, 1), (2826, 3)]
