"""What the threads have found so far, and the bar that this sets for the rest of the search."""

import threading
from fractions import Fraction
from typing import Any

import numpy as np

from tidemine.arrays import Array
from tidemine.ordering import Finds, in_order
from tidemine.search.memory import address_of
from tidemine.search.narrowest import Narrowest
from tidemine.search.problem import Problem
from tidemine.search.records import BAR

_NO_LIMIT = 1 << 62


class Leaderboard:
    """Keeps the first `limit` patterns, in order, of those that reach the threshold."""

    def __init__(self, problem: Problem, threshold: Fraction, limit: int | None) -> None:
        self._problem, self._threshold, self._limit = problem, threshold, limit or _NO_LIMIT
        self._narrowest = Narrowest(problem, threshold) if problem.narrowest and problem.spans > 1 else None
        self._lock = threading.Lock()
        self._finds: list[Finds] = []
        self._held = 0
        self._cut_at = self._limit
        self._searches: list[Any] = []
        self._bars: list[Array] = []
        floor = max(problem.scale.floor(threshold), problem.least_sum)
        self._set_bar(floor, floor, np.empty(0, np.int32))
        # Each cut costs as much as the patterns kept, so it waits for a share of that many new ones.
        self.quota = max(self._limit // 4, 32)

    def subscribe(self, search: Any) -> None:
        with self._lock:
            self._searches.append(search)
            search["bar"] = address_of(self._bars[-1])

    def add(self, finds: Finds) -> None:
        if self._threshold and (self._problem.scale.averages or not self._problem.scale.exact):
            finds = finds.where(self._problem.scale.reaches(finds.sums, finds.lengths, self._threshold))
        if self._narrowest:
            finds = finds.where(self._narrowest.among(finds))
        with self._lock:
            self._finds.append(finds)
            self._held += len(finds.sums)
            if self._held >= self._cut_at:
                self._raise_bar(self.best())

    def best(self, threads: int = 1) -> Finds:
        problem = self._problem
        return in_order(self._finds, problem.scale, self._limit, problem.item_of, problem.spans, threads)

    def _raise_bar(self, best: Finds) -> None:
        self._finds, self._held, self._cut_at = [best], self._limit, self._limit + self.quota
        last, scale = best.codes[best.offsets[-2] :].copy(), self._problem.scale
        value = scale.value(best.sums[-1], len(last))
        floor = max(scale.floor(value), self._problem.least_sum)
        self._set_bar(floor, scale.ceiling(value, self._problem.longest), last)

    def _set_bar(self, floor: float, ceiling: float, last: Array) -> None:
        bar = np.array([(address_of(last), len(last) or _NO_LIMIT, floor, ceiling)], BAR)
        self._bars += [last, bar]  # Another thread may still be reading an earlier one.
        for search in self._searches:
            search["bar"] = address_of(bar)
