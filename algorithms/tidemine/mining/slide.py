"""Decides, by the clock, when a window's query is answered by `tracking` and when from scratch.

Both give the same result. Tracking starts once a query recurs on a large window that moves a little at
a time. A spell of it that saved no time doubles the wait before the next.
"""

import threading
import time
from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING

from tidemine.mining.tracking import Found, Tracking
from tidemine.result import Result
from tidemine.search.control import Control
from tidemine.settings import Query

if TYPE_CHECKING:
    from tidemine.snapshot import Snapshot

_FEWEST_TRANSACTIONS = 2000
_LARGEST_MOVE = 0.08
_LONGEST_WAIT = 256


class Slide:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._query: Query | None = None
        self._tracking: Tracking | None = None
        self._version = (0, 0)
        self._sizes: dict[int, int] = {}
        self._scratch_seconds = self._saved_seconds = 0.0
        self._threshold, self._patterns = Fraction(0), 0
        self._is_steady = False
        self._wait = self._next_wait = self._misses = 0

    @staticmethod
    def suits(snapshot: "Snapshot") -> bool:
        """Tight ranges come and go with single rows, and tracked sums must stay exact without rescaling."""
        if snapshot.settings.algorithm == "ihuqi" or snapshot.transactions < _FEWEST_TRANSACTIONS:
            return False
        return sum(batch.summary.total + batch.summary.losses for batch in snapshot.batches) < 2**51

    def answer(self, snapshot: "Snapshot", query: Query, control: Control) -> Found | None:
        """The query's patterns, or None if they are to be found from scratch and then noted."""
        if not self._lock.acquire(blocking=False):
            return None
        try:
            if query != self._query or snapshot.version < self._version:
                return None
            self._version, self._misses = snapshot.version, 0
            # Tracking keeps the snapshot, which must not lead back here and form a cycle.
            return self._tracked(replace(snapshot, slide=None), query, control)
        finally:
            self._lock.release()

    def note(self, snapshot: "Snapshot", query: Query, result: Result, seconds: float) -> None:
        """Learn from a search from scratch."""
        with self._lock:
            if query != self._query:
                self._misses += 1
                if self._query and self._misses < 4:  # An odd request leaves the timer's query be.
                    return
                self._query, self._tracking, self._sizes = query, None, {}
            sizes = {batch.number: len(batch) for batch in snapshot.batches}
            moved = sum(
                abs(sizes.get(number, 0) - self._sizes.get(number, 0)) for number in sizes | self._sizes
            )
            self._is_steady = result.complete and moved <= 2 * _LARGEST_MOVE * snapshot.transactions
            self._sizes, self._scratch_seconds = sizes, seconds
            self._threshold, self._patterns = Fraction(result.threshold or 0), len(result)

    def _tracked(self, snapshot: "Snapshot", query: Query, control: Control) -> Found | None:
        started = time.monotonic()
        # Taken out while in use, so that an interrupt leaves none that is half updated.
        tracking, self._tracking = self._tracking, None
        seconds = min(3 * self._scratch_seconds, (query.max_seconds or 1e9) / 4)
        control = replace(control, max_seconds=seconds, progress=None)
        found = tracking.answer(snapshot, control) if tracking else None
        if found is None and self._may_start(tracking):
            threshold = snapshot.threshold(query) or (tracking.threshold if tracking else self._threshold)
            if not threshold:
                return None
            self._saved_seconds = 0.0
            tracking = Tracking.start(snapshot, query, threshold, 4 * self._patterns + 5000, control)
            found = tracking.answer(snapshot, control) if tracking else None
        elif tracking is None:
            return None
        self._saved_seconds += (self._scratch_seconds if found else 0) - (time.monotonic() - started)
        if found and self._saved_seconds > -4 * self._scratch_seconds:
            self._tracking = tracking
            self._sizes = {batch.number: len(batch) for batch in snapshot.batches}
        else:
            self._next_wait = 0 if self._saved_seconds > 0 else min(2 * self._next_wait + 4, _LONGEST_WAIT)
            self._wait = self._next_wait
        return found

    def _may_start(self, spent: Tracking | None) -> bool:
        """A spell that paid is followed by the next at once."""
        if spent:
            return self._saved_seconds > self._scratch_seconds
        self._wait -= 1
        return self._wait <= 0 and self._is_steady
