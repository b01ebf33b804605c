"""Utility lists, which SUM and IHUQI join: a pattern's utility in each transaction that holds it."""

from collections import defaultdict
from collections.abc import Sequence

UtilityList = dict[int, float]


def join(pattern: UtilityList, item: UtilityList) -> UtilityList:
    return {tid: pattern[tid] + item[tid] for tid in pattern.keys() & item.keys()}


def remaining_utilities(lists: Sequence[UtilityList]) -> list[UtilityList]:
    """For each list, the positive utility that the lists after it have in each of its transactions."""
    after: UtilityList = defaultdict(int)
    remaining = []
    for utilities in reversed(lists):
        remaining.append({tid: after[tid] for tid in utilities})
        for tid, utility in utilities.items():
            after[tid] += max(utility, 0)
    return remaining[::-1]


def remaining_utility_bound(pattern: UtilityList, remaining: UtilityList) -> float:
    """The most that the pattern, or the pattern with later items, can be worth."""
    return sum(max(utility + remaining[tid], 0) for tid, utility in pattern.items())
