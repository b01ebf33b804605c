"""Every algorithm, on every window, for every kind of query, against brute force."""

from contextlib import contextmanager

import pytest

from tests import streams
from tests.agreement import assert_agrees, mine_incrementally
from tests.oracle import Oracle
from tidemine import Miner
from tidemine.queries.incremental import IncrementalMiner
from tidemine.settings import ALGORITHMS

WINDOWS = {
    "landmark": {"batch_size": 6},
    "sliding": {"batch_size": 5, "window_batches": 3},
    "damped": {"batch_size": 4, "decay": 0.9},
    "fading": {"batch_size": 3, "decay": 0.1},
    "damped-sliding": {"batch_size": 4, "decay": 0.5, "window_batches": 4},
    "timed": {"batch_seconds": 10},
    "timed-sliding": {"batch_seconds": 10, "window_batches": 4},
    "timed-damped": {"batch_seconds": 2.5, "decay": 0.5},
    "keyed": {"batch_size": 3, "per_key": True},
    "keyed-sliding": {"batch_size": 3, "window_batches": 2, "per_key": True},
    "keyed-timed": {"batch_seconds": 10, "window_batches": 2, "per_key": True},
}

every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)


@contextmanager
def noting(**case):
    """Adds what is needed to repeat a failure to its report."""
    try:
        yield
    except Exception as error:
        error.add_note(repr(case))
        raise


def feed(rng, miner, events):
    """Gives the events in runs of any length, which must make no difference."""
    while events:
        length = rng.choice([1, 1, 3, 10, len(events)])
        if length == 1:
            miner.add(events[0])
        else:
            miner.extend(events[:length])
        events = events[length:]


def check_queries(rng, miner, oracle, key=None, max_length=None):
    window = oracle.windows[key]
    if key is None and miner.keys and None not in miner.keys:
        assert not window.rows
        return
    fixed = {"qrc": rng.choice([1, 2, 3, 3, 5])} if window.algorithm == "ihuqi" else {}
    fixed |= {"max_length": max_length} if max_length else {}
    patterns = window.patterns(**fixed)
    for query in streams.queries(rng, window, patterns):
        query |= fixed
        if query.get("min_length", 1) <= query.get("max_length", 3):
            threads = rng.choice([1, 3])
            with noting(key=key, query=query, threads=threads):
                result = miner.snapshot(key).mine(miner.settings.ask(**query), threads=threads)
                assert_agrees(result, window, query, patterns)


def check_stream(rng, algorithm, settings, events, max_length=None):
    miner, oracle = Miner(algorithm, **settings), Oracle(algorithm, **settings).extend(events)
    feed(rng, miner, events)
    assert (miner.late, miner.duplicates) == (oracle.late, oracle.duplicates)
    for key in streams.KEYS if settings.get("per_key") else [None]:
        check_queries(rng, miner, oracle, key, max_length)


@every_algorithm
@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("seed", streams.seeds(3))
def test_dense_baskets(algorithm, window, seed):
    rng = streams.seeded(algorithm, window, seed)
    events = streams.dense(rng, rng.randint(1, 45), longest=4 if algorithm == "ihuqi" else 7)
    check_stream(rng, algorithm, WINDOWS[window], streams.delivered(rng, events))


@every_algorithm
@pytest.mark.parametrize("decay", [1, 0.8])
@pytest.mark.parametrize("seed", streams.seeds(2))
def test_sparse_baskets_of_many_items(algorithm, decay, seed):
    rng = streams.seeded(algorithm, decay, seed)
    events = streams.sparse(rng, rng.randint(150, 300), items=rng.randint(70, 300))
    max_length = 3 if algorithm == "ihuqi" else None
    check_stream(rng, algorithm, {"batch_size": 50, "decay": decay}, events, max_length)


@every_algorithm
@pytest.mark.parametrize("seed", streams.seeds(1))
def test_long_baskets(algorithm, seed):
    rng = streams.seeded(algorithm, seed)
    length, max_length = (66, 3) if seed % 10 == 9 else (rng.randint(66, 90), 2)
    events = streams.long_baskets(rng, 3, length) + streams.sparse(rng, 20, items=length)
    check_stream(rng, algorithm, {"batch_size": 10, "decay": rng.choice([1, 1, 0.9])}, events, max_length)


@every_algorithm
@pytest.mark.parametrize(
    "events",
    [[], [{"items": []}], [{"items": [{"item": "a", "quantity": -1, "price": 2}]}]],
    ids=["nothing", "no lines", "a return"],
)
def test_windows_without_patterns(algorithm, events):
    check_stream(streams.seeded(algorithm), algorithm, {}, events)


@every_algorithm
@pytest.mark.parametrize("seed", streams.seeds(2))
def test_price_table_and_excluded_items(algorithm, seed):
    def lines(rng, item):
        return [rng.choice([item, {"item": item, "quantity": 3}, {"item": item, "quantity": -1, "price": 2}])]

    rng = streams.seeded(algorithm, seed)
    settings = {"exclude_items": rng.sample(streams.NAMES, 2)}
    if algorithm != "uds-fim":
        prices = {item: rng.choice(streams.PRICES) for item in rng.sample(streams.NAMES, 5)}
        settings |= {"prices": prices, "default_price": 1.5}
    check_stream(rng, algorithm, settings, streams.dense(rng, 30, lines, longest=4))


def drifting_query(rng, algorithm, selector):
    scale = {"uds-fim": 0.08, "ihuqi": 0.7, "shau": 0.8}.get(algorithm, 1)
    choices = {"min_value": [10 * scale, 30 * scale, 70 * scale], "min_ratio": [0.01, 0.03], "top_k": [3, 25]}
    query = {selector: rng.choice(choices[selector])}
    query |= rng.choice([{}, {}, {"min_count": 2}, {"min_length": 2}, {"max_length": 2}, {"max_patterns": 8}])
    if algorithm == "sum":
        query |= {"reinduction": rng.choice([15, 10_000])}
    if algorithm == "ihuqi":
        query |= {"max_length": 3, "combine": "all" if selector == "top_k" else rng.choice(["all", "min"])}
    return query


@every_algorithm
@pytest.mark.parametrize("selector", ["min_value", "min_ratio", "top_k"])
@pytest.mark.parametrize("seed", streams.seeds(1))
def test_a_result_after_every_batch_of_a_drifting_stream(algorithm, selector, seed):
    rng = streams.seeded(algorithm, selector, seed)
    window = rng.choice([{"window_batches": 16}, {"window_batches": 20, "decay": 0.9}, {"decay": 0.6}, {}])
    query = drifting_query(rng, algorithm, selector)
    style = rng.choice([streams.uncertain_lines, streams.returned_lines, streams.messy_lines])
    events = streams.sparse(rng, 203, items=rng.choice([12, 80]), drift=0.05, style=style)
    miner = Miner(algorithm, batch_size=5, **window, **query)
    oracle = Oracle(algorithm, batch_size=5, **window)
    incremental = IncrementalMiner(eager=True)
    for start, snapshot in zip(range(0, len(events), 5), miner.play(events), strict=True):
        with noting(window=window, query=query, start=start):
            result = mine_incrementally(snapshot, incremental)
            assert_agrees(result, oracle.extend(events[start : start + 5]).windows[None], query)
    assert (incremental.incremental_answers > 20) == miner.settings.measure.is_incremental
