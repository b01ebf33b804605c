"""What the threads have found so far, and the bar that this sets for the rest of the search."""

import threading
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from tidemine.common.arrays import Array
from tidemine.search.budget import MemoryBudget, OutOfTime
from tidemine.search.memory import address_of
from tidemine.search.narrowest import Narrowest
from tidemine.search.ordering import in_order
from tidemine.search.patterns import FoundPatterns
from tidemine.search.problem import Problem
from tidemine.search.records import BAR

NO_LIMIT = 1 << 62
_BYTES_TO_ORDER = 130
"""For each pattern, besides its codes: as it is held, its entry in the sort, and its ordered copy."""


class Guess(NamedTuple):
    """A bar to start from, above the threshold. It may turn out too high."""

    value: Fraction
    length: int = NO_LIMIT
    """Patterns of just that value pass up to this length."""


class TopK:
    """Keeps the first `limit` patterns, in order, of those that reach the threshold."""

    def __init__(self, problem: Problem, threshold: Fraction, limit: int, guess: Guess | None = None) -> None:
        self.problem, self._limit = problem, limit
        self._least, length = guess or Guess(threshold)
        self._narrowest = Narrowest(problem, threshold) if problem.narrowest and problem.spans > 1 else None
        self._lock = threading.Lock()
        self._finds: list[FoundPatterns] = []
        self._held, self._codes, self._cut_at = 0, 0, limit
        self.memory = MemoryBudget(0)
        self.is_over: Callable[[], bool] = lambda: False
        self._searches: list[Any] = []
        self._bars: list[Array] = []
        self._rises = guess is not None or not threshold
        last_of_all = len(problem.item_of) * problem.spans - 1
        self._set_bar(self._least, np.full(length if length < problem.longest else 0, last_of_all, np.int32))
        # Each cut costs as much as the patterns kept, so it waits for a share of that many new ones.
        self.quota = max(limit // 4, 32)

    @property
    def is_full(self) -> bool:
        return self._held >= self._limit

    def subscribe(self, search: Any) -> None:
        with self._lock:
            self._searches.append(search)
            search["bar"] = address_of(self._bars[-1])

    def publish(self) -> None:
        """Have every thread use the newest bar."""
        for search in self._searches:
            search["bar"] = address_of(self._bars[-1])

    def add(self, finds: FoundPatterns) -> None:
        """Raises OutOfTime or OutOfMemory once a budget is spent, but keeps what it could check."""
        scale = self.problem.scale
        if self._least and (scale.averages or not scale.exact):
            finds = finds.where(scale.reaches(finds.sums, finds.lengths, self._least))
        for keeps in self.problem.filters:
            finds = finds.where(keeps(finds))
        if not self._narrowest:
            self._keep(finds)
            return
        for index, narrowest in enumerate(self._narrowest.among(finds)):
            if index and self.is_over():
                raise OutOfTime
            self._keep(narrowest)

    def _keep(self, finds: FoundPatterns) -> None:
        with self._lock:
            self._finds.append(finds)
            self._held, self._codes = self._held + len(finds.sums), self._codes + len(finds.codes)
            if self._held >= self._cut_at:
                best = self.best()
                self._finds, self._held, self._cut_at = [best], self._limit, self._limit + self.quota
                last, self._rises = best.codes[best.offsets[-2] :].copy(), True
                self._codes = len(best.codes)
                self._set_bar(self.problem.scale.value(best.sums[-1], len(last)), last)
            self.memory.reserve(8 * self._codes + _BYTES_TO_ORDER * self._held, self._held)

    def best(self, threads: int = 1) -> FoundPatterns:
        problem = self.problem
        return in_order(self._finds, problem.scale, self._limit, problem.item_of, problem.spans, threads)

    def _set_bar(self, value: Fraction, last: Array) -> None:
        floor = max(self.problem.scale.floor(value), self.problem.least_sum)
        ceiling = max(floor, self.problem.scale.ceiling(value, self.problem.longest)) if len(last) else floor
        bar = np.array([(address_of(last), len(last) or NO_LIMIT, self._rises, floor, ceiling)], BAR)
        self._bars += [last, bar]  # Another thread may still be reading an earlier one.
        self.publish()
