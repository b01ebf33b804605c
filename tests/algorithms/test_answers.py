"""Affinity, levels, across, closed and distinct, alone and together, against brute force."""

import random
from itertools import combinations

import pytest

from tests import streams
from tests.agreement import assert_agrees, mine_incrementally
from tests.algorithms.test_conformance import WINDOWS, every_algorithm, noting
from tests.oracle import Oracle
from tidemine import Miner, SettingError, published
from tidemine.queries import distinct
from tidemine.queries.incremental import IncrementalMiner
from tidemine.settings import Settings

LONG_WINDOWS = {
    "landmark": {"batch_size": 50},
    "sliding": {"batch_size": 40, "window_batches": 5},
    "damped": {"batch_size": 30, "decay": 0.9},
    "timed": {"batch_seconds": 100, "window_batches": 8},
}


def check_answers(rng, algorithm, window, events):
    """Returns the patterns of linked items, which it checks too."""
    settings = window | {"catalogue": streams.catalogue(rng)}
    miner, oracle = Miner(algorithm, **settings), Oracle(algorithm, **settings).extend(events)
    miner.extend(events)
    key = "north" if window.get("per_key") else None
    for stated in streams.answer_settings(rng, algorithm):
        window = oracle.windows[key].at_level(stated.get("level"))
        for query in rng.sample(list(streams.queries(rng, window, window.patterns())), 2):
            if query.get("min_length", 1) <= query.get("max_length", 3):
                with noting(query=query | stated, catalogue=settings["catalogue"]):
                    result = miner.mine(key, threads=rng.choice([1, 3]), **query, **stated)
                    assert_agrees(result, oracle.windows[key], query | stated)
    linked = miner.mine(key, min_affinity=1.5)
    assert_agrees(linked, oracle.windows[key], {"min_affinity": 1.5})
    return linked


@every_algorithm
@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("seed", streams.seeds(1))
def test_dense_baskets(algorithm, window, seed, monkeypatch):
    monkeypatch.setattr(distinct, "_MOST_LISTED", 3)  # So that even these few patterns take several rounds.
    rng = streams.seeded("answers", algorithm, window, seed)
    events = streams.dense(rng, rng.randint(1, 40), longest=4 if algorithm == "ihuqi" else 6)
    check_answers(rng, algorithm, WINDOWS[window], streams.delivered(rng, events))


@every_algorithm
@pytest.mark.parametrize("window", LONG_WINDOWS)
@pytest.mark.parametrize("seed", streams.seeds(1))
def test_baskets_with_bundles(algorithm, window, seed):
    rng = streams.seeded("bundles", algorithm, window, seed)
    style = rng.choice([streams.plain_lines, streams.tied_lines, streams.returned_lines])
    events = streams.delivered(
        rng, streams.with_bundles(rng, 300, streams.likely_lines if algorithm == "uds-fim" else style)
    )
    assert check_answers(rng, algorithm, LONG_WINDOWS[window], events)


@pytest.mark.parametrize("algorithm", ["shau", "uds-fim", "sum"])
@pytest.mark.parametrize(
    "query", [{"level": "kind"}, {"across": "brand"}, {"level": "kind", "across": "brand"}]
)
def test_levels_and_across_are_mined_incrementally(algorithm, query):
    rng = streams.seeded(algorithm, query)
    settings = {"batch_size": 5, "window_batches": 20, "catalogue": streams.catalogue(rng)}
    events, query = streams.with_bundles(rng, 180, streams.returned_lines), query | {"top_k": 4}
    miner, oracle = Miner(algorithm, **settings, **query), Oracle(algorithm, **settings)
    incremental = IncrementalMiner(eager=True)
    for start, snapshot in zip(range(0, len(events), 5), miner.play(events), strict=True):
        window = oracle.extend(events[start : start + 5]).windows[None]
        assert_agrees(mine_incrementally(snapshot, incremental), window, query)
    assert incremental.incremental_answers > 15


def test_a_level_follows_the_catalogue_while_it_is_mined_incrementally():
    miner = Miner("uds-fim", catalogue={"a": {"kind": "old"}}, level="kind", min_value=5)
    incremental = IncrementalMiner(eager=True)
    miner.extend([["a"]] * 50)
    for _ in range(3):
        assert mine_incrementally(miner.snapshot(), incremental)[0].items == ("old",)
    miner.update_catalogue({"a": {"kind": "new"}})
    assert [one.items for one in mine_incrementally(miner.snapshot(), incremental)] == [("new",)]


@pytest.mark.parametrize("algorithm", ["shau", "uds-fim", "sum"])
@pytest.mark.parametrize("query", [{"closed": True}, {"across": "brand"}, {"min_affinity": 1.5}])
def test_the_papers_structures_take_the_same_constraints(algorithm, query):
    rng = streams.seeded("published", algorithm)
    miner = Miner(algorithm, catalogue=streams.catalogue(rng), min_value=1, **query)
    miner.extend(streams.with_bundles(rng, 150, streams.plain_lines))
    asked = miner.settings.ask(**({"reinduction": 3} if algorithm == "sum" and "closed" in query else {}))
    assert list(published.mine(miner.snapshot(), asked)) == list(miner.snapshot().mine(asked)) != []


def shop_with_planted_bundles(rng):
    """Most baskets are small, and a few hold hundreds of items. Some items are far more popular."""
    items = [f"i{number:03}" for number in range(600)]
    popularity = [1 / (rank + 3) for rank in range(len(items))]
    planted = [
        tuple(items[start : start + size]) for start, size in [(40, 2), (90, 3), (200, 2), (310, 4), (500, 2)]
    ]
    baskets = []
    for _ in range(6000):
        basket = set(rng.choices(items, popularity, k=min(int(2 * rng.paretovariate(0.9)), 400)))
        baskets.append(sorted(basket.union(*[bundle for bundle in planted if rng.random() < 0.04])))
    return baskets, planted


def shuffled(rng, baskets):
    """Swaps items between baskets, which keeps every basket's size and every item's count."""
    sets = list(map(set, baskets))
    lines = [(row, item) for row, basket in enumerate(baskets) for item in basket]
    for _ in range(6 * len(lines)):
        one, other = rng.randrange(len(lines)), rng.randrange(len(lines))
        (row, item), (other_row, other_item) = lines[one], lines[other]
        if item not in sets[other_row] and other_item not in sets[row]:
            sets[row] ^= {item, other_item}
            sets[other_row] ^= {item, other_item}
            lines[one], lines[other] = (row, other_item), (other_row, item)
    return list(map(sorted, sets))


@pytest.mark.parametrize("seed", streams.seeds(1))
def test_planted_bundles_are_found_among_uneven_baskets_and_nothing_after_shuffling(seed):
    rng = random.Random(seed)
    baskets, planted = shop_with_planted_bundles(rng)
    miner, chance = Miner("hui", default_price=1), Miner("hui", default_price=1)
    miner.extend(baskets)
    assert sorted(pattern.items for pattern in miner.bundles()) == planted
    pairs = {pattern.items for pattern in miner.mine(min_affinity=2, max_length=2)}
    assert pairs == {pair for bundle in planted for pair in combinations(bundle, 2)}
    chance.extend(shuffled(rng, baskets))
    assert len(chance.bundles()) == 0


@pytest.mark.parametrize("algorithm", ["hui", "ihuqi"])
def test_a_bundle_shows_each_items_share(algorithm):
    miner = Miner(algorithm, prices={"post": 19, "card": 1, "tea": 1, "cake": 3})
    miner.extend(
        [["post", "card"], ["tea", "cake"], ["post"]] * 40 + [{"tea": 9, "cake": 1}] * (algorithm != "hui")
    )
    found = [
        (one.items, one.value, one.shares, round(one.affinity, 1)) for one in miner.bundles(min_affinity=1.9)
    ]
    assert found == [(("card", "post"), 800, (0.05, 0.95), 2), (("cake", "tea"), 160, (0.75, 0.25), 2)]


def test_bands_of_one_sensor_never_meet_whatever_is_asked():
    settings = Settings.of("uds-fim", catalogue={"cool": {"room": "a"}, "dark": {"room": "a"}})
    miner = Miner(settings.keeping_apart({"cool": "heat", "warm": "heat"}))
    miner.add(["cool", "warm", "dark"])
    assert [one.items for one in miner.mine(min_length=2)] == [("cool", "dark"), ("dark", "warm")]
    assert [one.items for one in miner.mine(min_length=2, across="room")] == [("dark", "warm")]


def test_the_budgets_cover_the_counting_of_pairs():
    miner = Miner("uds-fim")
    miner.extend([[f"{side}{item}" for item in range(400)] for side in "abc"] * 60)
    result = miner.mine(min_affinity=2, max_megabytes=5)
    assert (len(result), result.cut_by) == (0, "max_megabytes")
    assert miner.mine(min_affinity=2, max_seconds=1e-9).cut_by == "max_seconds"


@pytest.mark.parametrize(
    ("algorithm", "settings", "query", "named"),
    [
        ("hui", {}, {"level": "aisle"}, "needs a catalogue"),
        ("hui", {"catalogue": {"a": {"kind": "x"}}}, {"level": "aisle"}, "'aisle': it has kind"),
        ("hui", {"catalogue": {"a": {"kind": "x"}}}, {"across": "aisle"}, "'aisle': it has kind"),
        ("hui", {}, {"min_affinity": 0.5}, "at least 1"),
        ("ihuqi", {}, {"closed": True}, "closed does not apply to ihuqi"),
    ],
)
def test_what_cannot_be_answered_is_named(algorithm, settings, query, named):
    with pytest.raises(SettingError, match=named):
        Miner(algorithm, **settings).mine(**query)
