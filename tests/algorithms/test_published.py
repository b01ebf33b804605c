"""The papers' structures, against brute force and the default engine."""

import pytest

from tests import streams
from tests.agreement import assert_agrees
from tests.oracle import Oracle
from tidemine import Miner, SettingError, published
from tidemine.published.shau_tree import ShauTree
from tidemine.published.structure import Line

COVERED = [
    ("shau", {"batch_size": 5}),
    ("shau", {"batch_size": 4, "window_batches": 3}),
    ("shau", {"batch_seconds": 10, "window_batches": 3}),
    ("uds-fim", {"batch_size": 3, "decay": 0.1}),
    ("uds-fim", {"batch_size": 4, "decay": 0.9, "window_batches": 4}),
    ("uds-fim", {"batch_seconds": 5, "decay": 0.5}),
    ("sum", {"batch_size": 7}),
    ("sum", {"batch_size": 3, "per_key": True}),
    ("ihuqi", {"batch_size": 5}),
]


def miner_of(algorithm, events, **settings):
    miner = Miner(algorithm, **settings)
    miner.extend(events)
    return miner


@pytest.mark.parametrize(("algorithm", "settings"), COVERED)
@pytest.mark.parametrize("seed", streams.seeds(4))
def test_an_engine_follows_a_stream_exactly(algorithm, settings, seed):
    rng = streams.seeded(algorithm, settings, seed)
    events = streams.delivered(rng, streams.dense(rng, 44))
    miner, oracle, engine = Miner(algorithm, **settings), Oracle(algorithm, **settings), published.Engine()
    exact_quantities = {"qrc": 1} if algorithm == "ihuqi" else {}
    for start in range(0, len(events), 9):
        miner.extend(events[start : start + 9])
        oracle.extend(events[start : start + 9])
        key = rng.choice(streams.KEYS) if "per_key" in settings else None
        window = oracle.windows[key]
        patterns = window.patterns(**exact_quantities)
        for query in streams.queries(rng, window, patterns):
            if "min_value" in query or "min_ratio" in query:
                result = engine.mine(miner.snapshot(key), miner.settings.ask(**query, **exact_quantities))
                assert_agrees(result, window, query, patterns)


def test_an_engine_can_go_back_to_an_earlier_snapshot():
    rng = streams.seeded("back")
    events = streams.dense(rng, 40, streams.plain_lines)
    snapshots = list(Miner("shau", batch_size=4, window_batches=3, min_value=5).play(events))
    engine = published.Engine()
    for snapshot in rng.choices(snapshots, k=30):
        assert list(engine.mine(snapshot)) == list(snapshot.mine()) != []


def tightened(pattern, window):
    """The pattern with each range narrowed to the quantities of the transactions that hold it."""
    held = [one.holdings for _, one in window.rows if set(pattern.items) <= set(one.holdings)]
    quantities = [[holdings[item].quantity for item in pattern.items] for holdings in held]
    inside = [
        row
        for row in quantities
        if all(low <= one <= high for one, (low, high) in zip(row, pattern.quantities, strict=True))
    ]
    return pattern._replace(quantities=tuple((min(seen), max(seen)) for seen in zip(*inside, strict=True)))


@pytest.mark.parametrize("combine", ["all", "min"])
@pytest.mark.parametrize("seed", streams.seeds(5))
def test_each_published_range_pattern_is_among_ours_once_tightened(combine, seed):
    rng = streams.seeded(combine, seed)
    events = streams.dense(rng, 60, rng.choice([streams.plain_lines, streams.returned_lines]), longest=4)
    miner, window = miner_of("ihuqi", events), Oracle("ihuqi").extend(events).windows[None]
    theirs = []
    for ratio in (0.01, 0.03, 0.06, 0.12, 0.25):
        query = {"min_ratio": ratio, "qrc": rng.randint(2, 4)}
        result = list(published.mine(miner.snapshot(), miner.settings.ask(**query, combine=combine)))
        assert len(set(result)) == len(result)
        assert {tightened(pattern, window) for pattern in result} <= set(miner.mine(**query))
        theirs += result
    assert any(low < high for pattern in theirs for low, high in pattern.quantities)


@pytest.mark.parametrize(
    ("combine", "ranges"), [("all", [(1, 3), (2, 3), (5, 5)]), ("min", [(2, 3), (5, 5)])]
)
def test_the_paper_combines_only_neighbours_that_fall_short(combine, ranges):
    events = [{"a": 1}, {"a": 1}, {"a": 2}, {"a": 3}, {"a": 5}]
    miner = miner_of("ihuqi", events, default_price=10, min_value=50, combine=combine)
    assert [pattern.quantities[0] for pattern in published.mine(miner.snapshot())] == ranges


def test_rug_gives_a_node_the_largest_utility_on_its_path_and_a_slide_prunes_it():
    shau = ShauTree()
    shau.add(0, [Line("A", 2, 0), Line("B", 3, 0), Line("F", 4, 0)])
    shau.add(1, [Line("A", 2, 0), Line("B", 1, 0), Line("D", 12, 0)])

    def batch_lists():
        return {item: node.batches for item, (node,) in shau.tree.header.items()}

    assert batch_lists() == {"A": {0: 2, 1: 2}, "B": {0: 3, 1: 2}, "F": {0: 4}, "D": {1: 12}}
    shau.tree.keep({1})
    assert batch_lists() == {"A": {1: 2}, "B": {1: 2}, "D": {1: 12}}


@pytest.mark.parametrize("algorithm", ["shau", "uds-fim", "sum", "ihuqi"])
def test_the_budgets_end_a_search_of_a_huge_basket(algorithm):
    basket = [{"item": f"i{number}", "price": 1} for number in range(60)]
    miner = miner_of(algorithm, [{"items": basket}], min_value=1, max_seconds=0.1, max_patterns=10)
    result = published.mine(miner.snapshot())
    assert (result.cut_by, len(result)) == ("max_seconds", 10)


@pytest.mark.parametrize(
    ("algorithm", "settings", "named"),
    [
        ("hui", {"min_value": 1}, "use sum"),
        ("shau", {}, "min_value or min_ratio"),
        ("shau", {"min_value": 1, "decay": 0.5}, "decay"),
        ("sum", {"min_value": 1, "window_batches": 2}, "window_batches"),
        ("sum", {"min_value": 1, "batch_seconds": 2}, "batch_seconds"),
        ("ihuqi", {"min_value": 1, "decay": 0.5}, "decay"),
    ],
)
def test_what_a_paper_does_not_cover_is_refused(algorithm, settings, named):
    with pytest.raises(SettingError, match=named):
        published.mine(Miner(algorithm, **settings).snapshot())
