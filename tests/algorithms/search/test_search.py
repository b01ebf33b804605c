"""The search's hard cases: threads, rounds, ties, huge baskets, long ranges and budgets."""

import threading
from itertools import combinations, islice

import pytest

from tests import streams
from tests.agreement import assert_agrees
from tests.oracle import Oracle
from tidemine import Miner
from tidemine.queries.results import cut_to, merge_results
from tidemine.queries.run import run_query
from tidemine.queries.scratch import control_for
from tidemine.settings import ALGORITHMS

BASKET = [f"i{number:03}" for number in range(300)]


def filled(algorithm, transactions, **settings):
    miner = Miner(algorithm, **({} if algorithm == "uds-fim" else {"default_price": 1}), **settings)
    miner.extend(transactions)
    return miner


def random_case(algorithm, seed):
    rng = streams.seeded(algorithm, seed)
    style = rng.choice(streams.STYLES)
    longest = 5 if algorithm == "ihuqi" else 9
    events = streams.dense(rng, 150, style, longest) + streams.sparse(rng, 100, items=90, style=style)
    settings = {"batch_size": 40, "decay": rng.choice([1, 0.8])}
    miner = Miner(algorithm, **settings)
    miner.extend(events)
    return rng, miner, Oracle(algorithm, **settings).extend(events).windows[None]


@pytest.mark.parametrize("seed", streams.seeds(3))
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_threads_rounds_and_small_arenas_change_nothing(algorithm, seed, small_steps):
    rng, miner, window = random_case(algorithm, seed)
    patterns = window.patterns()
    longer = [{"top_k": 90}, {"top_k": 10**6}, {"min_ratio": 1e-6, "max_patterns": 200}]
    for query in [*streams.queries(rng, window, patterns), *longer]:
        assert_agrees(miner.mine(threads=4, **query), window, query, patterns)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("query", [{"top_k": 40}, {"min_ratio": 0.002, "max_patterns": 300}])
def test_parts_merge_into_the_whole(algorithm, query):
    _, miner, window = random_case(algorithm, "parts")
    asked = miner.settings.ask(**query)
    parts = [run_query(miner.snapshot(), asked, control_for(asked, part=(index, 3))) for index in range(3)]
    assert_agrees(cut_to(merge_results(parts, asked.limit), asked), window, query)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_window_of_many_chunks_is_worth_the_sum_of_its_parts(algorithm):
    rng, copies = streams.seeded(algorithm, "blocks"), 256
    part = [
        {f"i{rng.randrange(150)}": rng.randint(1, 3) for _ in range(rng.randint(0, 9))} for _ in range(200)
    ]
    once = filled(algorithm, part).mine(min_value=2)
    many = filled(algorithm, part * copies, batch_size=10**6).mine(min_value=2 * copies)
    assert len(once) > 200
    assert list(many) == [p._replace(value=p.value * copies, count=p.count * copies) for p in once]


@pytest.mark.parametrize("algorithm", ["shau", "uds-fim"])
@pytest.mark.parametrize("length", [1, 6])
def test_ties_in_a_huge_basket_come_in_order(algorithm, length):
    result = filled(algorithm, [BASKET]).mine(top_k=200, min_length=length)
    assert result.complete
    assert [pattern.items for pattern in result] == list(islice(combinations(BASKET, length), 200))


@pytest.mark.parametrize("algorithm", ["shau", "uds-fim"])
def test_max_patterns_keeps_the_first_of_countless_ties(algorithm):
    result = filled(algorithm, [BASKET]).mine(min_value=1, max_patterns=50_000)
    expected = [*combinations(BASKET, 1), *combinations(BASKET, 2), *islice(combinations(BASKET, 3), 4850)]
    assert result.cut_by == "max_patterns"
    assert [pattern.items for pattern in result] == expected


@pytest.mark.parametrize("algorithm", ["hui", "ihuqi"])
def test_the_best_utilities_of_a_huge_basket(algorithm):
    miner = filled(algorithm, [BASKET])
    assert [p.items for p in miner.mine(top_k=20)] == [tuple(BASKET), *islice(combinations(BASKET, 299), 19)]
    assert [p.items for p in miner.mine(top_k=20, max_length=7)] == list(islice(combinations(BASKET, 7), 20))


def test_ranges_stay_tight_in_patterns_of_over_32_items():
    items = BASKET[:40]
    rows = [dict.fromkeys(items, 1), dict.fromkeys(items, 2), dict.fromkeys(items[:-1], 3)]
    result = filled("ihuqi", rows).mine(min_value=1, min_length=40)
    expected = [(120, {(1, 2)}), (80, {(2, 2)}), (40, {(1, 1)})]
    assert [(pattern.value, set(pattern.quantities)) for pattern in result] == expected


def test_a_search_cut_by_time_gives_true_values():
    result = filled("hui", [BASKET[:70]] * 3).mine(
        min_value=1, min_count=2, max_length=35, max_patterns=0, max_seconds=0.001
    )
    assert result.cut_by == "max_seconds"
    assert len(result) and all(p.value == 3 * len(p.items) and p.count == 3 for p in result[:1000])


def test_stop_ends_a_search():
    stop = threading.Event()
    miner = filled("hui", [BASKET[:70]], min_value=1, max_patterns=0, max_seconds=0)
    assert miner.snapshot().mine(stop=stop, progress=lambda _: stop.set()).cut_by == "max_seconds"


@pytest.mark.parametrize("seed", streams.seeds(6))
@pytest.mark.parametrize("algorithm", ["hui", "ihuqi"])
def test_subsets_of_one_basket_with_ties_gifts_and_returns(algorithm, seed, small_steps):
    rng = streams.seeded("subsets", seed)
    prices = {item: rng.choice([-1, 0, 0, 1, 1, 1, 2.5]) for item in BASKET[:10]}
    baskets = [BASKET[:10]] * rng.randint(1, 2) + [rng.sample(BASKET[:10], 2) for _ in range(3)]
    events = [{"items": [{"item": item, "price": prices[item]} for item in basket]} for basket in baskets]
    settings = {"batch_size": 2, "decay": rng.choice([1, 0.9])}
    miner = Miner(algorithm, **settings)
    miner.extend(events)
    window = Oracle(algorithm, **settings).extend(events).windows[None]
    patterns = window.patterns()
    for query in [{"top_k": 1}, {"top_k": 45}, {"min_value": 2}, {"top_k": 70, "min_length": 4}]:
        assert_agrees(miner.mine(**query), window, query, patterns)
