"""Incremental mining gives the from-scratch result, on streams with drift, bursts, returns and decay."""

import random
from fractions import Fraction
from itertools import pairwise

import pytest

from tidemine import Miner
from tidemine.queries import incremental as policy
from tidemine.queries.incremental import IncrementalMiner, incremental_miner_of
from tidemine.queries.run import run_query
from tidemine.queries.tracked import TrackedPatterns
from tidemine.search.control import Control

WINDOWS = {
    "sliding": {"batch_size": 10, "window_batches": 40},
    "damped": {"batch_size": 10, "decay": 0.97, "window_batches": 50},
    "landmark": {"batch_size": 10},
    "timed": {"batch_seconds": 10, "window_batches": 40},
}
QUERIES = [
    {"min_ratio": 0.02},
    {"top_k": 25, "min_length": 2, "min_count": 3},
    {"min_ratio": 0.01, "containing": ["i3"], "max_length": 3},
]


def drifting(rng, size):
    for position in range(size):
        items = {f"i{int(rng.expovariate(0.25) + position // 150) % 30}" for _ in range(rng.randint(0, 5))}
        bulk = rng.choice([15, -15]) if rng.random() < 0.02 else 1
        lines = [
            {
                "item": item,
                "quantity": rng.randint(1, 3) * bulk,
                "price": rng.choice([1, 2.5, 4, -1]),
                "probability": rng.choice([1, 0.5, 0.9]),
            }
            for item in sorted(items)
        ]
        yield {"timestamp": position - rng.choice([0, 0, 0, 35]), "items": lines}


def values_by_items(found, scale):
    items, offsets, codes = found.itemsets
    names = [tuple(items[code] for code in codes[start:stop]) for start, stop in pairwise(offsets)]
    values = scale.values(found.sums, found.itemsets.lengths)
    return dict(zip(names, zip(values.tolist(), found.counts.tolist(), strict=True), strict=True))


@pytest.mark.parametrize("query", QUERIES, ids=["ratio", "top", "containing"])
@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("algorithm", ["shau", "uds-fim", "hui", "sum"])
def test_tracking_gives_the_from_scratch_result(algorithm, window, query):
    rng = random.Random(f"{algorithm} {window} {query}")
    own = {"reinduction": 60} if algorithm == "sum" else {}
    miner = Miner(algorithm, **WINDOWS[window], **query, **own)
    events, query = list(drifting(rng, 1200)), miner.settings.query
    miner.extend(events[:400])
    tracking, slid = None, 0
    for start in range(400, len(events), 7):
        miner.extend(events[start : start + 7])
        snapshot = miner.snapshot()
        scratch = snapshot.mine(incremental=False)
        found = tracking and tracking.answer(snapshot, Control())
        if found is not None:
            slid += 1
            expected = {p.items: (pytest.approx(p.value, rel=2e-9), p.count) for p in scratch}
            assert values_by_items(found, snapshot.scale) == expected
        elif scratch.threshold:
            tracking = TrackedPatterns.start(snapshot, query, Fraction(scratch.threshold), 50_000, Control())
    assert slid > 40


def test_a_loss_that_leaves_lifts_an_untracked_pattern():
    miner = Miner("hui", batch_size=1, window_batches=20, default_price=1, min_value=50)
    miner.extend([{"a": -100}, {"a": 100}, *[{"b": 1}] * 18])
    tracking = TrackedPatterns.start(miner.snapshot(), miner.settings.query, Fraction(50), 100, Control())
    miner.add({"b": 1})
    found = tracking.answer(miner.snapshot(), Control())
    assert values_by_items(found, miner.snapshot().scale) == {("a",): (100.0, 1)}


def test_a_recurring_query_is_mined_incrementally_and_other_queries_leave_it_right():
    miner, incremental = (
        Miner("shau", batch_size=10, window_batches=40, min_ratio=0.01),
        IncrementalMiner(eager=True),
    )
    snapshots = list(miner.play(drifting(random.Random(1), 1000)))
    for snapshot in [*snapshots, *snapshots[::-9]]:
        for query in (miner.settings.query, miner.settings.query, miner.settings.ask(top_k=5)):
            assert list(run_query(snapshot, query, Control(), incremental)) == list(snapshot.mine(query))
    assert incremental.incremental_answers > 100


@pytest.mark.parametrize(("fresh_seconds", "fewest", "most"), [(100, 40, 50), (0.5, 1, 30)])
def test_incremental_mining_goes_on_only_while_it_is_faster(monkeypatch, fresh_seconds, fewest, most):
    now = [0.0]

    def taking(seconds, function):
        def slow(*arguments):
            now[0] += seconds
            return function(*arguments)

        return slow

    monkeypatch.setattr(policy, "mine_from_scratch", taking(fresh_seconds, policy.mine_from_scratch))
    monkeypatch.setattr(TrackedPatterns, "answer", taking(1, TrackedPatterns.answer))
    miner, incremental = (
        Miner("shau", batch_size=5, window_batches=100, min_ratio=0.02),
        IncrementalMiner(lambda: now[0]),
    )
    for snapshot in list(miner.play(drifting(random.Random(1), 750)))[100:]:
        run_query(snapshot, miner.settings.query, Control(), incremental)
    assert fewest <= incremental.incremental_answers <= most


def test_the_snapshots_of_a_large_window_share_what_is_learnt():
    miner, other = Miner("uds-fim"), Miner("uds-fim")
    miner.extend([["a"]] * 10)
    assert incremental_miner_of(miner.snapshot()) is None
    for one in (miner, other):
        one.extend([["a"]] * 2000)
    learnt = incremental_miner_of(miner.snapshot())
    miner.add(["b"])
    assert incremental_miner_of(miner.snapshot()) is learnt is not incremental_miner_of(other.snapshot())
