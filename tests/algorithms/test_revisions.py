"""Edits and voids: the results are those of a stream that was right the first time."""

from dataclasses import replace

import numpy as np
import pytest

from tests import streams
from tests.agreement import assert_agrees, mine_incrementally
from tests.algorithms.test_conformance import WINDOWS, check_queries
from tests.oracle import Oracle
from tidemine import Miner, published
from tidemine.events import to_transactions
from tidemine.model.batch import Batch
from tidemine.model.transactions import ADD, ID_RULES, REVISE, SEPARATE, VOID
from tidemine.queries.incremental import IncrementalMiner
from tidemine.settings import ALGORITHMS, Settings
from tidemine.stream import Stream

ACTIONS = {None: ADD, "void": VOID, "revise": REVISE, "separate": SEPARATE}


def columns(events, ids="timed"):
    actions = np.array([ACTIONS[event.get("action")] for event in events], np.int8)
    return replace(to_transactions(events), actions=actions if actions.any() else None, id_rule=ids)


def order(number, amount, timestamp=1, **more):
    return {"id": number, "timestamp": timestamp, "items": [{"item": "a", "amount": amount}], **more}


def void(number, **more):
    return {"id": number, "items": [], "action": "void", **more}


def held(stream):
    return stream.snapshot().transactions, stream.snapshot().total


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("seed", streams.seeds(1))
def test_corrected_streams_agree_with_the_oracle(algorithm, window, seed):
    rng, settings = streams.seeded(algorithm, window, seed), WINDOWS[window]
    ids, events = rng.choice(ID_RULES), streams.corrected(rng, streams.dense(rng, 40, longest=3))
    miner, oracle = Miner(algorithm, **settings), Oracle(algorithm, ids=ids, **settings).extend(events)
    while events:
        length = rng.choice([1, 3, 10, len(events)])
        miner.extend(columns(events[:length], ids))
        events = events[length:]
    assert (miner.late, miner.duplicates) == (oracle.late, oracle.duplicates)
    assert miner.transactions == sum(len(each.rows) for each in oracle.windows.values())
    check_queries(rng, miner, oracle, rng.choice(streams.KEYS) if "per_key" in settings else None)


@pytest.mark.parametrize("algorithm", ["shau", "uds-fim", "hui", "sum"])
@pytest.mark.parametrize("window", [{"window_batches": 14}, {"decay": 0.8}, {}])
@pytest.mark.parametrize("seed", streams.seeds(1))
@pytest.mark.parametrize("level", [{}, {"level": "kind"}], ids=["items", "groups"])
def test_incremental_mining_follows_corrections(algorithm, window, seed, level):
    rng = streams.seeded(algorithm, window, seed)
    baskets = streams.sparse(rng, 130, items=12, style=streams.returned_lines)
    events, query = (
        streams.corrected(rng, baskets, recent=80),
        rng.choice([{"top_k": 12}, {"min_ratio": 0.03}]),
    )
    query, window = query | level, window | {"catalogue": {f"i{n}": {"kind": f"k{n % 8}"} for n in range(11)}}
    miner, oracle = (
        Miner(algorithm, batch_size=5, **window, **query),
        Oracle(algorithm, batch_size=5, ids="unique", **window),
    )
    incremental = IncrementalMiner(eager=True)
    for start in range(0, len(events), 4):
        miner.extend(columns(events[start : start + 4], "unique"))
        result = mine_incrementally(miner.snapshot(), incremental)
        assert_agrees(result, oracle.extend(events[start : start + 4]).windows[None], query)
    assert incremental.incremental_answers > 20


@pytest.mark.parametrize("batching", [{"batch_size": 150}, {"batch_seconds": 400}])
def test_large_batches_and_restored_windows_take_corrections(batching):
    rng, settings = streams.seeded(batching), Settings.of("sum", min_value=50, **batching)
    events = streams.corrected(rng, streams.dense(rng, 400, streams.plain_lines, longest=3), recent=300)
    stream = Stream(settings)
    for start in range(0, len(events), 200):
        stream.offer(columns(events[start : start + 200]))
        window, stream = stream.snapshot(), Stream(settings)
        stream.restore(None, [batch.with_voids() for batch in window.batches], window.newest, window.rise)
    window = Oracle("sum", **batching).extend(events).windows[None]
    assert_agrees(stream.snapshot().mine(), window, {"min_value": 50})


@pytest.mark.parametrize(
    ("ids", "same_time", "later"), [("timed", 18, 42), ("unique", 18, 18), ("repeat", 42, 42)]
)
def test_what_the_same_id_with_other_content_means(ids, same_time, later):
    for timestamp, total in ((1, same_time), (2, later)):
        miner = Miner("hui")
        miner.extend(columns([order("7", 24), order("7", 18, timestamp), order("7", 18, timestamp)], ids))
        assert (miner.mine().total, miner.duplicates) == (total, 1)


def test_events_that_state_no_time_are_no_revisions_by_default():
    miner = Miner("hui")
    miner.extend([order("7", 24, None), order("7", 18, None)])
    assert miner.mine().total == 42


def test_a_void_leaves_its_place_empty():
    stream = Stream(Settings.of("hui", batch_size=2, window_batches=2))
    admission = stream.offer(
        columns([order("1", 24), void("1"), void("1"), void("9"), order("2", 1), order("3", 2)])
    )
    assert admission == (3, 1, [], 0, 1, 1)
    assert [len(batch) for batch in stream.snapshot().batches] == [1, 1]
    assert held(stream) == (2, 3)


def test_a_void_needs_no_time_and_opens_no_window():
    stream = Stream(Settings.of("hui", batch_seconds=10, per_key=True, max_keys=1))
    stream.offer(columns([order("1", 24, key="a")]))
    assert stream.offer(columns([void("1", key="b"), void("1", key="a"), void(None)])) == (0, 0, [], 0, 1, 2)
    assert (list(stream.windows), stream.transactions) == (["a"], 0)
    assert len(stream.snapshot("a").mine()) == 0


def test_a_separate_event_never_undoes_a_revision():
    stream, first = Stream(Settings.of("hui")), order("1", 24, action="separate")
    stream.offer(columns([first, order("1", 30, action="revise"), first, order("1", 5, action="separate")]))
    assert held(stream) == (2, 35)


def test_a_new_rule_for_ids_still_knows_the_events_that_are_held():
    stream = Stream(Settings.of("hui"))
    stream.offer(columns([order("1", 24), order("2", 100)], "repeat"))
    assert stream.offer(columns([order("1", 24), order("2", 10, 5)], "unique"))[:4] == (0, 1, [], 1)
    assert held(stream) == (2, 34)


def test_rows_with_only_a_fingerprint_have_duplicates_but_no_revisions():
    """Those are the rows of stored state in format 1."""
    first, stream = Stream(Settings.of("hui")), Stream(Settings.of("hui"))
    first.offer(columns([order("1", 24)]))
    rows = first.snapshot().batches[0].rows()
    rows.id_hashes = rows.handles = None
    stream.restore(None, [Batch.in_arrays(0, rows)], 0, 0)
    assert stream.offer(columns([order("1", 24), void("1"), order("1", 18), order("1", 17)])) == (
        1,
        1,
        [],
        1,
        0,
        1,
    )
    assert held(stream) == (2, 41)


def test_the_published_engine_and_the_checksum_notice_a_revision():
    miner, engine, seen = Miner("shau", min_value=1), published.Engine(), []
    for amount in (24, 18):
        miner.add(order("1", amount))
        seen.append((engine.mine(miner.snapshot())[0].value, miner.snapshot().checksum))
    assert [value for value, _ in seen] == [24, 18]
    assert seen[0][1] != seen[1][1]


def test_a_late_row_after_a_batch_has_started_does_not_move_its_rise():
    def sale(key, time, price):
        return {"key": key, "timestamp": time, "items": [{"item": "a", "price": price}]}

    miner = Miner("sum", batch_seconds=10, per_key=True, min_value=1)
    miner.extend([sale("other", 15, 1), sale("shop", 1, 2), sale("shop", 11, 4), sale("shop", 2, 8)])
    assert miner.mine("shop").threshold == 1 + 2
