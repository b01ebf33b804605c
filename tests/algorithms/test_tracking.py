"""A slide gives the from-scratch result, over long streams with drift, bursts, returns and decay."""

import random
from fractions import Fraction
from itertools import pairwise

import pytest

from tidemine import Miner
from tidemine.mining import slide
from tidemine.mining.tracking import Tracking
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


def values_by_items(items, finds, scale):
    names = [tuple(items[code] for code in finds.codes[a:b]) for a, b in pairwise(finds.offsets)]
    numbers = zip(scale.values(finds.sums, finds.lengths).tolist(), finds.counts.tolist(), strict=True)
    return dict(zip(names, numbers, strict=True))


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
        scratch = snapshot.mine(slide=False)
        found = tracking and tracking.answer(snapshot, Control())
        if found:
            slid += 1
            expected = {p.items: (pytest.approx(p.value, rel=2e-9), p.count) for p in scratch}
            assert values_by_items(*found, snapshot.scale) == expected
        elif scratch.threshold:
            tracking = Tracking.start(snapshot, query, Fraction(scratch.threshold), 50_000, Control())
    assert slid > 40


def test_a_loss_that_leaves_lifts_an_untracked_pattern():
    miner = Miner("hui", batch_size=1, window_batches=20, default_price=1, min_value=50)
    miner.extend([{"a": -100}, {"a": 100}, *[{"b": 1}] * 18])
    tracking = Tracking.start(miner.snapshot(), miner.settings.query, Fraction(50), 100, Control())
    miner.add({"b": 1})
    found = tracking.answer(miner.snapshot(), Control())
    assert values_by_items(*found, miner.snapshot().scale) == {("a",): (100.0, 1)}


def test_a_recurring_query_slides_and_other_queries_leave_it_right(monkeypatch):
    monkeypatch.setattr(slide, "_FEWEST_TRANSACTIONS", 0)
    answers, answer = [], Tracking.answer
    monkeypatch.setattr(Tracking, "answer", lambda *given: answers.append(answer(*given)) or answers[-1])
    miner = Miner("shau", batch_size=10, window_batches=40, min_ratio=0.01)
    snapshots = list(miner.play(drifting(random.Random(1), 1000)))
    for snapshot in [*snapshots, *snapshots[::-9]]:
        for query in (None, None, miner.settings.ask(top_k=5)):
            assert list(snapshot.mine(query)) == list(snapshot.mine(query, slide=False))
    assert any(answers)
