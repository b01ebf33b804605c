"""`max_megabytes` and `max_seconds`, on the windows that used to exhaust them."""

import tracemalloc
from itertools import count

import pytest

from tests import streams
from tidemine import Miner
from tidemine.search.control import Control

MEGABYTE = 1 << 20


def with_one_long_basket(algorithm, lines, **settings):
    rng = streams.seeded("long basket")
    items = [f"i{number:05}" for number in range(lines)]
    miner = Miner(algorithm, **({} if algorithm == "uds-fim" else {"default_price": 1}), **settings)
    miner.extend([*(rng.sample(items[:200], 3) for _ in range(1000)), items])
    return miner


def with_wide_ranges():
    rng = streams.seeded("wide ranges")
    miner = Miner("ihuqi", default_price=1, qrc=1000)
    miner.extend({f"i{rng.randrange(4)}": rng.randint(1, 1000) for _ in range(2)} for _ in range(4000))
    return miner


def mined_and_peak(miner, **query):
    Control()  # Loads the kernels.
    tracemalloc.start()
    try:
        return miner.mine(threads=2, **query), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("algorithm", ["hui", "ihuqi"])
def test_a_basket_of_the_most_lines_is_mined_whole_in_little_memory(algorithm):
    result = with_one_long_basket(algorithm, 10_000).mine(max_megabytes=64)
    assert result.complete
    assert [pattern.value for pattern in result] == [10_000] + [9_999] * 99


@pytest.mark.parametrize(
    "query", [{"min_ratio": 0.01}, {"min_ratio": 0.01, "max_patterns": 0}, {"max_length": 1900}]
)
def test_a_search_cut_by_memory_stays_within_it_and_gives_true_values(query):
    result, peak = mined_and_peak(with_one_long_basket("hui", 2000), max_megabytes=30, **query)
    assert result.cut_by == "max_megabytes"
    assert peak < 1.5 * 30 * MEGABYTE
    long_ones = [pattern for pattern in result[:50] if len(pattern.items) > 3]
    assert long_ones and all(pattern.value == len(pattern.items) for pattern in long_ones)


def test_a_budget_too_small_for_the_set_up_gives_a_cut_result():
    result = with_one_long_basket("hui", 200).mine(max_megabytes=0.01)
    assert (result.cut_by, len(result)) == ("max_megabytes", 0)


def test_rules_of_a_long_pattern_stay_within_the_budget():
    miner = with_one_long_basket("uds-fim", 600)
    result = miner.mine(top_k=1, min_length=600, min_confidence=1, max_patterns=0, max_megabytes=60)
    assert (result.cut_by, len(result)) == ("max_megabytes", 1)


@pytest.mark.parametrize("query", [{}, {"combine": "min", "min_ratio": 0.01}])
def test_wide_ranges_keep_to_both_budgets(query):
    result, peak = mined_and_peak(with_wide_ranges(), max_seconds=0.001, max_megabytes=40, **query)
    assert result.cut_by == "max_seconds"
    assert peak < 40 * MEGABYTE


def test_time_counts_from_before_the_set_up():
    control = Control(max_seconds=1, clock=count().__next__)
    assert control.is_over()
