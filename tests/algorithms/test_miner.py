"""What a miner promises beyond its patterns: exact money, limits, and what it holds on to."""

import pickle

import numpy as np
import pytest

from tidemine import InputError, Miner, SettingError
from tidemine.events import to_transactions
from tidemine.settings import Settings
from tidemine.stream import Stream


def line(item, price, **more):
    return {"item": item, "price": price, **more}


@pytest.mark.parametrize(
    ("quantity", "price", "utility"),
    [(1, 0.00025, 0.0002), (1, 0.00035, 0.0004), (0.5, 2.0001, 1.0), (1.5, 0.0003, 0.0004), (3, 0.1, 0.3)],
)
def test_utilities_round_half_even_on_the_decimals_as_written(quantity, price, utility):
    miner = Miner("hui")
    miner.add([line("a", price, quantity=quantity)])
    assert miner.mine()[0].value == utility


def test_large_sums_stay_exact_or_are_refused():
    miner = Miner("hui")
    miner.extend([[line("a", 99_999_999_999.01)]] * 100)
    assert miner.mine()[0].value == 9_999_999_999_901
    miner.add([line("a", 0.0001)])
    with pytest.raises(InputError, match="limit"):
        miner.mine()


def test_a_bad_transaction_keeps_the_others_out_too():
    miner = Miner("hui", prices={"a": 1})
    with pytest.raises(InputError, match="transaction 2: item 'b' has no price"):
        miner.extend([["a"], ["a", "b"]])
    with pytest.raises(InputError, match="limit"):
        miner.add([line("a", 5012345678900)])
    assert miner.transactions == 0


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"items": ["b"]}, "no price"),
        ({"items": [{"item": 7}]}, "no price"),
        ({"items": [line("a", -6e10), line("b", 6e10)]}, "utilities pass the limit"),
        ({"items": [{"item": "a", "amount": 2e11}]}, "utilities pass the limit"),
        ({"items": [line("a", 0, quantity=6e8)] * 2}, "quantity passes the limit"),
        ({"timestamp": None}, "no time"),
        ({"key": "third"}, "max_keys"),
    ],
)
def test_add_refuses_at_once_and_keeps_what_came_before(bad, cause):
    miner = Miner(
        "ihuqi", batch_seconds=10, per_key=True, max_keys=2 if "key" in bad else 100, prices={"a": 1}
    )
    for key in range(2):
        miner.add({"key": key, "timestamp": 1, "items": ["a"]})
    with pytest.raises(InputError, match=cause):
        miner.add({"key": 0, "timestamp": 1, "items": ["a"]} | bad)
    assert miner.mine("0")[0][:3] == (("a",), 1, 1)


def test_add_keeps_its_order_among_other_calls_and_shares_nothing_with_its_caller():
    miner, basket = Miner("uds-fim", batch_size=1, window_batches=2), ["a"]
    miner.add(["gone"])
    miner.extend([["b"]])
    miner.add(basket)
    basket[0] = "changed"
    assert [pattern.items for pattern in miner.mine()] == [("a",), ("b",)]


def test_offer_takes_what_it_can_and_says_why_not_the_rest():
    miner = Stream(
        Settings.of("hui", batch_seconds=10, window_batches=1, per_key=True, max_keys=1, prices={"a": 1})
    )
    good = {"id": "1", "key": "k", "timestamp": 100, "items": ["a"]}
    others = [{"items": ["b"]}, {"timestamp": 5}, {"timestamp": None}, {"key": "other"}]
    admission = miner.offer(to_transactions([good, good, *[good | other for other in others]]))
    assert admission[:2] == (1, 1)
    assert [rejection[:2] for rejection in admission.rejections] == [
        (2, "no_price"),
        (3, "late"),
        (4, "no_time"),
        (5, "keys"),
    ]


def test_transactions_ahead_of_the_clock_wait_and_emptied_windows_go():
    miner, closed = Stream(Settings.of("uds-fim", batch_seconds=10, window_batches=2)), []
    miner.advance(0)
    miner.offer(
        to_transactions([{"timestamp": time, "items": ["a"]} for time in (1, 11, 12, 31)]),
        moves_watermark=False,
    )
    assert miner.snapshot().transactions == 1
    miner.advance(35, closed.append)
    assert [snapshot.transactions for snapshot in closed] == [1, 3]
    assert miner.snapshot().transactions == 1
    miner.advance(60)
    assert (miner.windows, miner.transactions) == ({}, 0)


def test_names_are_freed_with_their_batches():
    miner = Miner("uds-fim", batch_size=500, window_batches=2)
    for start in range(0, 60_000, 500):
        miner.extend([{"id": "r", "items": [f"i{number}", "always"]} for number in range(start, start + 500)])
    assert len(miner.snapshot().batches[0].rows().items) < 8000
    assert miner.nbytes < 1_200_000
    assert [tuple(pattern)[:3] for pattern in miner.mine(top_k=2)] == [
        (("always",), 1000, 1000),
        (("i59000",), 1, 1),
    ]


def test_a_snapshot_keeps_its_window_and_can_be_shipped():
    miner = Miner("uds-fim", batch_size=1, window_batches=1)
    miner.add(["a"])
    snapshot = miner.snapshot()
    miner.add(["b"])
    assert pickle.loads(pickle.dumps(snapshot)).mine()[0].items == ("a",)


def test_leaving_play_early_loses_nothing():
    miner = Miner("uds-fim", batch_size=2)
    for _ in miner.play([["a"]] * 7):
        break
    assert miner.transactions == 7


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ({"algorithm": "shau", "qrc": 2}, "use algorithm ihuqi"),
        ({"algorithm": "hui", "min_value": 1, "top_k": 2}, "keep one"),
        ({"algorithm": "ihuqi", "combine": "min"}, "use min_value or min_ratio"),
        ({"algorithm": "hui", "batch_size": 2, "batch_seconds": 2}, "keep one"),
        ({"algorithm": "hui", "min_ration": 0.1}, "did you mean min_ratio"),
        ({"algorithm": "hui", "decay": float("nan")}, "finite number"),
        ({"algorithm": "hui", "top_k": True}, "whole number"),
        ({"algorithm": "apriori"}, "one of shau"),
    ],
)
def test_a_wrong_setting_says_what_to_use(settings, advice):
    with pytest.raises(SettingError, match=advice):
        Miner(**settings)


def test_bare_baskets_are_checked_as_events_are():
    miner = Miner("uds-fim")
    miner.extend([["7", "a"], (7,), {"007"}, []])
    assert [pattern[:2] for pattern in miner.mine(max_length=1)] == [(("7",), 2), (("007",), 1), (("a",), 1)]
    for bad in (True, 1.5, None, "", "x" * 257):
        with pytest.raises(InputError, match="transaction 2"):
            miner.extend([[1], [bad]])
    with pytest.raises(InputError, match=r"transaction 2.*10000"):
        miner.extend([[1], list(range(10_001))])
    assert miner.transactions == 4


def test_add_reads_a_transaction_only_once():
    miner = Miner("hui", prices={"a": 1})
    for _ in range(2500):
        miner.add(iter(["a"]))
    with pytest.raises(InputError, match="transaction 1: item 'b' has no price"):
        miner.add(iter(["b"]))
    assert (miner.transactions, miner.mine()[0].count) == (2500, 2500)


def test_extend_reads_each_transaction_as_it_is_yielded():
    def refilled():
        basket = []
        for item in "ab":
            basket[:] = [item]
            yield basket

    miner = Miner("uds-fim")
    miner.extend(refilled())
    assert [pattern.items for pattern in miner.mine()] == [("a",), ("b",)]


def test_small_and_large_quantities_share_a_window_and_add_up_at_a_level():
    miner = Miner("ihuqi", qrc=1, catalogue={item: {"price": 1, "kind": "all"} for item in "ab"})
    miner.extend([{"a": 200, "b": 255}] * 300)
    assert [(p.quantities, p.count) for p in miner.mine(level="kind")] == [(((455, 455),), 300)]
    miner.extend([{"a": 256}] * 300)
    found = {pattern.quantities: pattern.count for pattern in miner.mine(containing=["a"], max_length=1)}
    assert found == {((200, 200),): 300, ((256, 256),): 300}


@pytest.mark.parametrize("form", [np.asarray, list, lambda items: dict.fromkeys(items, 1)])
def test_items_may_be_numpy_strings(form):
    miner, basket = Miner("uds-fim"), form(np.array(["a", "b"]))
    miner.add(basket)
    miner.extend([basket])
    assert {pattern.items: pattern.count for pattern in miner.mine()} == {("a",): 2, ("b",): 2, ("a", "b"): 2}
