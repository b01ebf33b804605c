"""Incremental mining: answer a query on a moving window from the rows that moved.

At the start, the window is mined at a margin below the threshold. Those patterns are tracked: their
sums follow the rows that enter and leave. Any other pattern was below the margin, so it can pass now
only if it has gained the rest, the slack, from the rows that have entered since and the losses that
have left. A revision is one row that leaves and one that enters. Those rows are few.
They are mined at the slack, and what that finds is tracked too.

Only local constraints prune these searches. The others can turn either way as the window moves, so they
judge the tracked patterns anew for each answer.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from tidemine.common.arrays import Floats, offsets_of
from tidemine.model.batch import Batch
from tidemine.model.patterns import Itemsets, Patterns, joined
from tidemine.model.revising import differences
from tidemine.model.rows import Rows
from tidemine.model.view import View
from tidemine.queries.results import first_in_order, named
from tidemine.queries.scratch import build_problem
from tidemine.queries.valuing import Valuer
from tidemine.search.control import Control
from tidemine.search.driver import find_fewer_than
from tidemine.settings import Query
from tidemine.windows.data import WindowData

_MARGIN = Fraction(7, 10)
"""Patterns are tracked from this fraction of the threshold up."""
_MOST_MOVED = 0.2
"""Past this fraction of the window, starting afresh is cheaper than mining what has moved."""
_ROUNDING = Fraction(1, 10**8)
_MOST_CANCELLED = 1e4
"""A rounded sum that was once this many times the threshold may have lost digits that matter."""


class TrackedPatterns:
    """The patterns near a query's threshold, kept current. Once `answer` has given None, they are spent."""

    def __init__(
        self, window: WindowData, query: Query, margin: Fraction, found: Patterns, most: int
    ) -> None:
        self._query, self._margin, self._most = query, margin, most
        self._multiplies = window.settings.measure.multiplies
        self._batches, self._newest = window.view().batches, window.newest
        self._first_newest, self._first = window.newest, _by_number(self._batches)
        self._departed_losses: list[Batch] = []
        self._largest_sum = 0.0
        self.threshold = margin / _MARGIN
        """As of the last `answer`, even one that gave None."""
        self._track(found)

    @classmethod
    def start(
        cls, window: WindowData, query: Query, threshold: Fraction, most: int, control: Control
    ) -> "TrackedPatterns | None":
        """Track the patterns near `threshold`, unless there are more than `most` or a budget runs out."""
        found = _mine(window, window.view(), query, threshold * _MARGIN, most, control)
        return None if found is None else cls(window, query, threshold * _MARGIN, found, most)

    def answer(self, window: WindowData, control: Control) -> Patterns | None:
        """The query's patterns in a later state of the window, or None if it has moved too far to tell."""
        view, scale = window.view(), window.scale
        self._follow(view)
        kept = self._query.narrow(self._patterns, view)
        self.threshold = threshold = self._threshold(window, kept)
        slack = threshold * (1 - _ROUNDING) - self._margin * Fraction(view.fading_since(self._first_newest))
        left, entered = differences(self._first, view.batches)
        moved = view.of([*self._departed_losses, *_losses_undone(left), *entered])
        if slack <= 0 or moved.transactions > _MOST_MOVED * window.transactions:
            return None
        if not scale.exact and self._largest_sum > _MOST_CANCELLED * scale.floor(threshold):
            return None
        candidates = _mine(window, moved, self._query, slack, self._most, control)
        if candidates is None:
            return None
        if self._add(candidates.itemsets, view):
            kept = self._query.narrow(self._patterns, view)
        if len(self._patterns) > 2 * self._most:
            return None
        passing = kept.where(scale.reaches(kept.sums, kept.itemsets.lengths, threshold))
        return first_in_order(passing, scale, self._query.limit)

    def _track(self, patterns: Patterns) -> None:
        self._patterns, self._valuer = patterns, Valuer(patterns.itemsets, self._multiplies)
        self._hashes = np.sort(patterns.itemsets.hashes())

    def _follow(self, view: View) -> None:
        """Bring the tracked sums and counts up to date."""
        staying, before = _by_number(view.batches), self._patterns
        departed = [batch for batch in self._batches if batch.number not in staying]
        left, entered = differences(_by_number(self._batches), view.batches)
        gained, lost = self._valuer.over(view.of(entered)), self._valuer.over(view.of(departed + left))
        sums: Floats = before.sums * view.fading_since(self._newest) + gained.sums
        self._largest_sum = max(self._largest_sum, np.abs(sums).max(initial=0.0))
        self._patterns = Patterns(
            before.itemsets, sums - lost.sums, before.counts + gained.counts - lost.counts
        )
        self._batches, self._newest = view.batches, view.newest
        as_first_seen = [self._first.pop(batch.number) for batch in departed if batch.number in self._first]
        self._departed_losses += _losses_undone(as_first_seen)

    def _threshold(self, window: WindowData, kept: Patterns) -> Fraction:
        """For `top_k`, that of the tracked patterns, which the true one can only exceed."""
        top_k, positive = self._query.top_k, kept.sums > 0
        if top_k is None:
            return window.threshold(self._query)
        values = window.scale.values(kept.sums[positive], kept.itemsets.lengths[positive])
        return Fraction(np.partition(values, -top_k)[-top_k] if len(values) >= top_k else 0) * (1 - _ROUNDING)

    def _add(self, candidates: Itemsets, view: View) -> bool:
        """Track those that are new, valued over the whole window. False if none is."""
        hashes, old = candidates.hashes(), self._patterns
        is_new = np.searchsorted(self._hashes, hashes, "right") == np.searchsorted(self._hashes, hashes)
        if not is_new.any():
            return False
        # An item that is in few tracked patterns is rare in the window too.
        items, _, codes = old.itemsets
        in_patterns = dict(zip(items, np.bincount(codes, minlength=len(items)).tolist(), strict=True))
        rarity = -np.array([in_patterns.get(item, 0) for item in candidates.items], np.int64)
        new = Valuer(candidates.where(is_new), self._multiplies, rarity).over(view)
        itemsets = joined([old.itemsets, new.itemsets])
        self._track(Patterns(itemsets, np.append(old.sums, new.sums), np.append(old.counts, new.counts)))
        return True


def _mine(
    window: WindowData, view: View, query: Query, threshold: Fraction, most: int, control: Control
) -> Patterns | None:
    """All patterns of the view's rows that reach the threshold, if there are fewer than `most`."""
    problem = build_problem(window, view, query.local())
    found = find_fewer_than(problem, threshold, most, control)
    if found is None:
        return None
    patterns = named(problem.items, found)
    return replace(patterns, itemsets=patterns.itemsets.trimmed())


def _by_number(batches: tuple[Batch, ...]) -> dict[int, Batch]:
    return {batch.number: batch for batch in batches}


def _losses_undone(leaving: list[Batch]) -> list[Batch]:
    """A row with a loss raises sums by leaving, just as its opposite would by entering."""
    undone = []
    for batch in leaving:
        if batch.summary.losses:
            rows = batch.rows()
            rows = rows[np.diff(offsets_of(rows.values < 0)[rows.offsets]) > 0]
            undone.append(
                Batch.in_arrays(batch.number, Rows(rows.items, rows.offsets, rows.codes, -rows.values))
            )
    return undone
