"""A miner stays whole whatever its caller does between batches, and can be copied."""

import copy
import pickle
import random
from dataclasses import replace
from itertools import accumulate

import pytest
from msgspec import Raw

from tests.agreement import assert_agrees
from tests.oracle import Oracle
from tidemine import Miner, SettingError
from tidemine.events import to_transactions
from tidemine.events.baskets import bare_baskets
from tidemine.settings import Settings
from tidemine.stream import Stream

BATCHINGS = [{"batch_size": 2}, {"batch_seconds": 2}]


def events(numbers, item="a"):
    return [{"id": f"{item}{number}", "timestamp": number, "items": [item]} for number in numbers]


def values(result):
    return {pattern.items: pattern.value for pattern in result}


@pytest.mark.parametrize("batching", BATCHINGS)
def test_a_callback_that_raises_loses_no_event(batching):
    stream, sent = Stream(Settings.of("uds-fim", **batching)), to_transactions(events(range(9)))
    with pytest.raises(ZeroDivisionError):
        stream.offer(sent, lambda snapshot: 1 / 0)
    assert stream.offer(sent)[:3] == (0, 9, [])
    assert values(stream.snapshot().mine()) == {("a",): 9}


def test_what_is_added_during_play_goes_in_at_that_point():
    miner, sizes = Miner("uds-fim", batch_size=3, window_batches=2), []
    for snapshot in miner.play(events(range(8))):
        sizes.append([len(batch) for batch in snapshot.batches])
        if len(sizes) == 1:
            miner.extend(events([0], "b") + events([5]))
        elif len(sizes) == 2:
            miner.add(["c"])
    assert sizes == [[3], [3, 3], [3, 3], [3, 1]]
    assert (values(miner.mine()), miner.duplicates) == ({("a",): 3, ("c",): 1}, 1)


def test_a_clock_that_is_moved_during_play_makes_the_rest_late():
    miner = Miner("uds-fim", batch_seconds=2, window_batches=1)
    for _ in miner.play(events(range(8))):
        miner.advance(6)
    assert (miner.transactions, miner.late) == (2, 4)


def test_a_clock_that_is_put_back_keeps_the_later_batches():
    stream = Stream(Settings.of("uds-fim", batch_seconds=2, window_batches=3))
    stream.offer(to_transactions(events(range(6))))
    stream.rewind(1)
    assert (
        stream.snapshot().transactions,
        stream.offer(to_transactions(events([-2, 5])), None, False)[:3],
    ) == (
        2,
        (1, 1, []),
    )
    stream.advance(5)
    assert stream.snapshot().transactions == 6


def test_keywords_change_the_settings_that_they_come_with():
    base = Settings.of("hui", min_value=5, window_batches=3, default_price=1)
    assert Miner(base, top_k=1, batch_seconds=60).settings == Settings.of(
        "hui", top_k=1, batch_seconds=60, window_batches=3, default_price=1
    )
    with pytest.raises(SettingError, match="did you mean top_k"):
        Miner(base, topk=1)


def test_snapshot_takes_keys_as_mine_does():
    miner = Miner("uds-fim", per_key=True)
    miner.add({"key": 7, "items": ["a"]})
    assert values(miner.snapshot(7).mine()) == values(miner.mine(7)) == {("a",): 1}
    with pytest.raises(SettingError, match="name one"):
        miner.snapshot()
    with pytest.raises(SettingError, match="per_key=True"):
        Miner("uds-fim").snapshot(7)


def test_snapshots_keep_the_labels():
    miner, labelled = Miner("uds-fim"), replace(to_transactions([["a"]]), labels={"a": "Apple"})
    assert [snapshot.mine().labels for snapshot in miner.play(labelled)] == [{"a": "Apple"}]
    assert pickle.loads(pickle.dumps(miner.snapshot())).mine().labels == {"a": "Apple"}


@pytest.mark.parametrize("batching", [{"batch_size": 1000}, {"batch_seconds": 1000}])
@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda miner: pickle.loads(pickle.dumps(miner))])
def test_a_copy_goes_on_by_itself(clone, batching):
    miner = Miner("hui", window_batches=3, default_price=1, **batching)
    miner.extend(events(range(2500)))
    miner.mine()
    miner.add(events([2500], "b")[0])
    other = clone(miner)
    other.extend(events(range(2499, 3001)))
    assert (values(other.mine()), other.duplicates) == ({("a",): 2001, ("b",): 1}, 1)
    assert values(miner.mine()) == {("a",): 2500, ("b",): 1}


def test_a_pure_return_is_judged_on_excluded_lines_too():
    miner = Miner("uds-fim", exclude_items=["POST"])
    miner.extend(
        [{"a": 1}, {"POST": -1}, {"POST": -2}, {"POST": 1}, {"a": -1, "POST": 1}, {"a": -1, "POST": -1}]
    )
    assert (miner.mine().total, values(miner.mine())) == (3, {("a",): 1})


@pytest.mark.parametrize("seed", range(4))
def test_plain_lists_give_the_columns_that_events_do(seed):
    rng = random.Random(seed)
    numbers = [0, 7, 32, 127, 128, 255, 256, 70_000, 2**32, 2**53, -1, -32, -33, -129, -40_000, -(2**40)]
    texts = ["7", " ", "a\0", "\U0001f35e" * 200, *("x" * size + end for size in range(40) for end in "ab")]
    baskets = [
        rng.choice([list, tuple, set])(rng.choices(numbers + texts, k=rng.choice([0, 1, 15, 16, 40])))
        for _ in range(rng.choice([15, 16, 200]))
    ]
    if not seed:  # More names than the first table has room for.
        baskets += [[f"item {number}", number] for number in range(20_000)]
    for read in (bare_baskets(baskets), to_transactions(iter(baskets))):
        assert [read.items[code] for code in read.codes] == [str(item) for own in baskets for item in own]
        assert read.offsets.tolist() == [0, *accumulate(map(len, baskets))]
        assert len(set(read.items)) == len(read.items)


@pytest.mark.parametrize(
    "odd", ["ab", {"a": 1}, [("a", 2)], [b"a"], [2**70], ["\ud800"], [object()], [Raw(b"\xda\xff\xff")], None]
)
def test_anything_but_plain_lists_takes_the_slower_way(odd):
    assert bare_baskets([["a"], odd]) is None


@pytest.mark.parametrize(
    "batching",
    [{"batch_size": 7}, {"batch_size": 7, "per_key": True}, {"batch_seconds": 50, "per_key": True}],
)
def test_duplicates_are_known_for_just_as_long_while_the_table_of_ids_is_resized(batching):
    """The keys move at very different paces, so that each has its own oldest batch."""
    rng, settings, sent = random.Random(1), batching | {"window_batches": 20}, []
    miner, oracle = Miner("hui", default_price=1, **settings), Oracle("hui", default_price=1, **settings)
    for step in range(60):
        keys = rng.choices("abcdef"[: 1 + step // 10], [200, 50, 10, 3, 1, 1][: 1 + step // 10], k=100)
        new = [
            event | {"key": key}
            for event, key in zip(events(range(len(sent), len(sent) + 100)), keys, strict=True)
        ]
        sent += new
        arriving = new + rng.sample(sent, 30)
        miner.extend(arriving)
        oracle.extend(arriving)
        assert miner.transactions == sum(len(window.rows) for window in oracle.windows.values())
    for key, window in oracle.windows.items():
        assert_agrees(miner.mine(key), window, {})
    assert miner.duplicates > 30
