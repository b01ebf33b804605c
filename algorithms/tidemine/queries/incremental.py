"""When to mine a window incrementally (see `tracked`), and when from scratch. Both give the same result.

Incremental mining starts once a query recurs on a large window that moves a little at a time. It goes on
while it is faster than a fresh search. Each attempt that saved no time doubles the wait before the next.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from weakref import WeakKeyDictionary

from tidemine.model.catalogue import Catalogue
from tidemine.model.patterns import Patterns
from tidemine.queries.results import Mined, cut_to, result_of
from tidemine.queries.scratch import mine_from_scratch
from tidemine.queries.tracked import TrackedPatterns
from tidemine.result import Result
from tidemine.search.control import Control
from tidemine.settings import Query
from tidemine.windows.data import WindowData, WindowId

_FEWEST_TRANSACTIONS = 2000
_LARGEST_MOVE = 0.08
_LONGEST_WAIT = 256
_OTHER_QUERIES = 4
"""After so many other queries in a row, the one that is followed has stopped recurring."""
_EXACT_TURNOVER = 2**51
"""Tracked sums are never rescaled, so they must stay exact as they are."""


class IncrementalMiner:
    """Mines the states of one window, and keeps what helps with the next. Any thread may call it.

    `eager` mines incrementally wherever that is possible, whatever it costs. Tests use it.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic, eager: bool = False) -> None:
        self.incremental_answers = 0
        self._clock, self._eager, self._lock = clock, eager, threading.Lock()
        self._query: Query | None = None
        self._tracked: TrackedPatterns | None = None
        self._catalogue: Catalogue | None = None
        self._version = (0, 0)
        self._sizes: dict[int, int] = {}
        self._scratch_seconds = self._saved_seconds = 0.0
        self._threshold, self._patterns = Fraction(0), 0
        self._is_steady = False
        self._wait = self._next_wait = self._other_queries = 0

    def mine(self, window: WindowData, query: Query, control: Control) -> Mined:
        can_follow = window.settings.measure.is_incremental and all(
            one.is_incremental for one in query.constraints
        )
        if not can_follow or window.view().turnover >= _EXACT_TURNOVER:
            return mine_from_scratch(window, query, control)
        if (patterns := self._answer(window, query, control)) is not None:
            self.incremental_answers += 1
            return Mined(result_of(window, query, patterns), patterns.sums)
        started = self._clock()
        mined = mine_from_scratch(window, query, control)
        self._learn(window, query, cut_to(mined.result, query), self._clock() - started)
        return mined

    def _answer(self, window: WindowData, query: Query, control: Control) -> Patterns | None:
        if not self._lock.acquire(blocking=False):
            return None
        try:
            if window.catalogue is not self._catalogue:  # The groups of a level may have changed.
                self._catalogue, self._tracked = window.catalogue, None
            if query != self._query or window.version < self._version:
                return None
            self._version, self._other_queries = window.version, 0
            return self._from_tracked(window, query, control)
        finally:
            self._lock.release()

    def _learn(self, window: WindowData, query: Query, result: Result, seconds: float) -> None:
        """Note what a search from scratch cost, and how far the window had moved."""
        with self._lock:
            if query != self._query:
                self._other_queries += 1
                if self._query and self._other_queries < _OTHER_QUERIES:
                    return
                self._query, self._tracked, self._sizes = query, None, {}
            sizes = _batch_sizes(window)
            moved = sum(
                abs(sizes.get(number, 0) - self._sizes.get(number, 0)) for number in sizes | self._sizes
            )
            self._is_steady = result.complete and moved <= 2 * _LARGEST_MOVE * window.transactions
            self._sizes, self._scratch_seconds = sizes, seconds
            self._threshold, self._patterns = Fraction(result.threshold or 0), len(result)

    def _from_tracked(self, window: WindowData, query: Query, control: Control) -> Patterns | None:
        started = self._clock()
        # Taken out while in use, so that an interrupt leaves none that are half updated.
        tracked, self._tracked = self._tracked, None
        if not self._eager:
            seconds = min(3 * self._scratch_seconds, (query.max_seconds or 1e9) / 4)
            control = replace(control, max_seconds=seconds, progress=None)
        found = tracked.answer(window, control) if tracked else None
        if found is None and self._may_start(was_tracking=tracked is not None):
            threshold = window.threshold(query) or (tracked.threshold if tracked else self._threshold)
            if not threshold:
                return None
            self._saved_seconds = 0.0
            tracked = TrackedPatterns.start(window, query, threshold, 4 * self._patterns + 5000, control)
            found = tracked.answer(window, control) if tracked else None
        elif tracked is None:
            return None
        self._saved_seconds += (0 if found is None else self._scratch_seconds) - (self._clock() - started)
        if found is not None and (self._eager or self._saved_seconds > -4 * self._scratch_seconds):
            self._tracked, self._sizes = tracked, _batch_sizes(window)
        else:
            self._next_wait = 0 if self._saved_seconds > 0 else min(2 * self._next_wait + 4, _LONGEST_WAIT)
            self._wait = self._next_wait
        return found

    def _may_start(self, was_tracking: bool) -> bool:
        if self._eager:
            return True
        if was_tracking:  # Start again at once, if the last tracked patterns saved more than a search.
            return self._saved_seconds > self._scratch_seconds
        self._wait -= 1
        return self._wait <= 0 and self._is_steady


def _batch_sizes(window: WindowData) -> dict[int, int]:
    return {batch.number: len(batch) for batch in window.batches}


# An entry goes with the window and its last snapshot, since a miner holds batches but never the id.
_MINERS: WeakKeyDictionary[WindowId, IncrementalMiner] = WeakKeyDictionary()


def incremental_miner_of(window: WindowData) -> IncrementalMiner | None:
    """None for a window so small that a fresh search is always faster."""
    if window.transactions < _FEWEST_TRANSACTIONS:
        return None
    return _MINERS.get(window.window_id) or _MINERS.setdefault(window.window_id, IncrementalMiner())
