"""The best patterns that the threads have found so far, and the border threshold that they set.

Once k patterns are held, the kth is the border: nothing after it in the order can be in the result. So
its value replaces the query's threshold, and rises as better patterns come (threshold raising, as in TKO).
"""

import threading
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from tidemine.common.arrays import Array
from tidemine.search.budget import MemoryBudget, OutOfTime
from tidemine.search.control import Control
from tidemine.search.memory import as_block
from tidemine.search.narrowest import Narrowest
from tidemine.search.ordering import in_order
from tidemine.search.patterns import FoundPatterns
from tidemine.search.problem import Problem
from tidemine.search.records import BORDER

NO_LIMIT = 1 << 62
_BYTES_TO_ORDER = 130
"""For each pattern, besides its codes: as it is held, its entry in the sort, and its ordered copy."""


class Guess(NamedTuple):
    """A border to start from, above the threshold. It may turn out too high."""

    value: Fraction
    length: int = NO_LIMIT
    """Patterns of just that value pass up to this length."""


class TopK:
    """Keeps the first `limit` patterns, in order, of those that reach the threshold."""

    def __init__(
        self, problem: Problem, control: Control, threshold: Fraction, limit: int, guess: Guess | None = None
    ) -> None:
        self.problem, self.control, self.limit = problem, control, limit
        self.memory = MemoryBudget(control.max_megabytes, 4 * control.threads * problem.projected_bytes)
        self.memory.count(problem.columns, problem.values, problem.bases)
        # A trim costs as much as the patterns kept, so it waits for this many new ones.
        self.quota = max(limit // 4, 32)
        self._least, length = guess or Guess(threshold)
        self._narrowest = Narrowest(problem, threshold) if problem.narrowest and problem.spans > 1 else None
        self._lock = threading.Lock()
        self._parts: list[FoundPatterns] = []
        self._held, self._codes, self._trim_at = 0, 0, limit
        self._is_trimmed = False
        self._searches: list[Any] = []
        self._borders: list[Array] = []
        self._rises = guess is not None or not threshold
        last_code = len(problem.item_of) * problem.spans - 1
        self._set_border(self._least, np.full(length if length < problem.longest else 0, last_code, np.int32))

    @property
    def is_full(self) -> bool:
        return self._held >= self.limit

    def subscribe(self, search: Any) -> None:
        """Keep a thread's `SEARCH` record pointing at the newest border."""
        with self._lock:
            self._searches.append(search)
            search["border"] = self._border_address

    def publish_border(self) -> None:
        for search in self._searches:
            search["border"] = self._border_address

    def add(self, patterns: FoundPatterns) -> None:
        """Raises OutOfTime or OutOfMemory once a budget is spent, but keeps what it could check."""
        scale = self.problem.scale
        if self._least and (scale.averages or not scale.exact):  # The kernels left a margin for rounding.
            patterns = patterns.where(scale.reaches(patterns.sums, patterns.lengths, self._least))
        for keeps in self.problem.filters:
            patterns = patterns.where(keeps(patterns))
        if not self._narrowest:
            self._keep(patterns)
            return
        for index, narrowest in enumerate(self._narrowest.among(patterns)):
            if index and self.control.is_over():
                raise OutOfTime
            self._keep(narrowest)

    def best(self, threads: int = 1) -> FoundPatterns:
        problem = self.problem
        if self._is_trimmed:
            return self._parts[0]
        return in_order(self._parts, problem.scale, self.limit, problem.item_of, problem.spans, threads)

    def _keep(self, patterns: FoundPatterns) -> None:
        with self._lock:
            self._parts.append(patterns)
            self._is_trimmed = False
            self._held, self._codes = self._held + len(patterns.sums), self._codes + len(patterns.codes)
            if self._held >= self._trim_at:
                best = self.best()
                self._parts, self._held, self._codes = [best], self.limit, len(best.codes)
                self._trim_at, self._rises, self._is_trimmed = self.limit + self.quota, True, True
                last = best.codes[best.offsets[-2] :].copy()
                self._set_border(self.problem.scale.value(best.sums[-1], len(last)), last)
            self.memory.reserve(8 * self._codes + _BYTES_TO_ORDER * self._held, self._held)

    def _set_border(self, value: Fraction, last: Array) -> None:
        self.border = Guess(value, len(last) or NO_LIMIT)
        floor = max(self.problem.scale.floor(value), self.problem.least_sum)
        ceiling = max(floor, self.problem.scale.ceiling(value, self.problem.longest)) if len(last) else floor
        last, address = as_block(last)
        border = np.array([(address, len(last) or NO_LIMIT, self._rises, floor, ceiling)], BORDER)
        border, self._border_address = as_block(border)
        self._borders += [last, border]  # Another thread may still be reading an earlier one.
        self.publish_border()
