"""Answer a query on a moving window from what moved.

At the start, the window is mined at a level below the threshold. Those patterns are tracked: their
sums follow the rows that enter and leave. Any other pattern was below the level, so it can pass now
only if it has gained the rest, the slack, from the rows that have entered since and the losses that
have left. Those rows are few. They are mined at the slack, and what that finds is tracked too.

Filters that can turn either way (`min_count`, and `sum`'s eligible items) apply only on output.
"""

from dataclasses import replace
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tidemine.common.arrays import Bools, Floats, Ints, offsets_of
from tidemine.mining.merging import common_codes
from tidemine.mining.posing import pose
from tidemine.mining.valuing import Valuer
from tidemine.search.control import Control
from tidemine.search.driver import find_fewer_than
from tidemine.search.ordering import in_order
from tidemine.search.patterns import FoundPatterns
from tidemine.search.top_k import NO_LIMIT
from tidemine.settings import Query
from tidemine.sum import eligible_items
from tidemine.windows.batch import Batch
from tidemine.windows.rows import Rows, without_unused

if TYPE_CHECKING:
    from tidemine.snapshot import Snapshot

_LEVEL = Fraction(7, 10)
_MOST_MOVED = 0.2
"""Past this share of the window, starting afresh is cheaper than mining what has moved."""
_ROUNDING = Fraction(1, 10**8)
_MOST_CANCELLED = 1e4
"""A rounded sum that was once this many times the threshold may have lost digits that matter."""


class Found(NamedTuple):
    items: list[str]
    finds: FoundPatterns


class Tracking:
    """Make one with `start`. Once `answer` has given None, it is spent."""

    def __init__(self, snapshot: "Snapshot", query: Query, level: Fraction, found: Found, most: int) -> None:
        self._snapshot, self._query, self._level, self._most = snapshot, query, level, most
        self._first_newest = snapshot.newest
        self._first_sizes = {batch.number: len(batch) for batch in snapshot.batches}
        self._departed_losses: list[Batch] = []
        self._largest_sum = 0.0
        self.threshold = level / _LEVEL
        """As of the last `answer`, even one that gave None."""
        self._track(found)

    @classmethod
    def start(
        cls, snapshot: "Snapshot", query: Query, threshold: Fraction, most: int, control: Control
    ) -> "Tracking | None":
        """Track the patterns near `threshold`, unless there are more than `most` or time runs out."""
        found = _mine(snapshot, list(snapshot.batches), query, threshold * _LEVEL, most, control)
        return found and cls(snapshot, query, threshold * _LEVEL, found, most)

    def answer(self, snapshot: "Snapshot", control: Control) -> Found | None:
        """The query's patterns in a later state of the window, or None if it has moved too far to tell."""
        self._follow(snapshot)
        self.threshold = threshold = self._threshold()
        level = self._level * Fraction(snapshot.settings.decay ** (snapshot.newest - self._first_newest))
        slack = threshold * (1 - _ROUNDING) - level
        moved = [*self._departed_losses, *_rows_since(snapshot, self._first_sizes)]
        if slack <= 0 or sum(map(len, moved)) > _MOST_MOVED * snapshot.transactions:
            return None
        if not snapshot.scale.exact and self._largest_sum > _MOST_CANCELLED * snapshot.scale.floor(threshold):
            return None
        candidates = _mine(snapshot, moved, self._query, slack, self._most, control)
        if candidates is None:
            return None
        self._add(candidates)
        if len(self._finds.sums) > 2 * self._most:
            return None
        finds = self._finds.where(self._passing(threshold))
        item_of = np.arange(len(self._items), dtype=np.int32)
        return Found(self._items, in_order([finds], snapshot.scale, self._query.limit or NO_LIMIT, item_of))

    def _track(self, found: Found) -> None:
        self._items, self._finds = found
        self._valuer = Valuer(self._items, self._finds.offsets, self._finds.codes)
        self._marks = np.sort(_marks_of(found))

    def _follow(self, snapshot: "Snapshot") -> None:
        before, self._snapshot, decay = self._snapshot, snapshot, snapshot.settings.decay
        staying = {batch.number for batch in snapshot.batches}
        leaving = [batch for batch in before.batches if batch.number not in staying]
        entering = _rows_since(snapshot, {batch.number: len(batch) for batch in before.batches})
        gained, joined = self._valuer.over(entering, snapshot.newest, decay)
        lost, left = self._valuer.over(leaving, snapshot.newest, decay)
        sums: Floats = self._finds.sums * decay ** (snapshot.newest - before.newest) + gained
        self._largest_sum = max(self._largest_sum, np.abs(sums).max(initial=0.0))
        self._finds = self._finds._replace(sums=sums - lost, counts=self._finds.counts + joined - left)
        for batch in leaving:
            if batch.summary.losses:
                rows = batch.rows()[: self._first_sizes.get(batch.number, 0)]
                self._departed_losses.append(Batch(batch.number, (_losses_undone(rows),)))

    def _threshold(self) -> Fraction:
        """For `top_k`, that of the tracked patterns, which the true one can only exceed."""
        top_k, scale = self._query.top_k, self._snapshot.scale
        if top_k is None:
            return self._snapshot.threshold(self._query)
        chosen = self._passing(Fraction(0))
        values = scale.values(self._finds.sums[chosen], self._finds.lengths[chosen])
        return Fraction(np.partition(values, -top_k)[-top_k] if len(values) >= top_k else 0) * (1 - _ROUNDING)

    def _passing(self, threshold: Fraction) -> Bools:
        finds, snapshot = self._finds, self._snapshot
        passing = snapshot.scale.reaches(finds.sums, finds.lengths, threshold)
        passing &= finds.counts >= self._query.min_count
        if snapshot.settings.algorithm == "sum":
            eligible = _eligible_names(snapshot, self._query.reinduction)
            barred = np.array([item not in eligible for item in self._items], np.bool_)
            passing &= np.diff(offsets_of(barred[finds.codes])[finds.offsets]) == 0
        return passing

    def _add(self, candidates: Found) -> None:
        marks = _marks_of(candidates)
        known = np.searchsorted(self._marks, marks, "right") > np.searchsorted(self._marks, marks)
        if known.all():
            return
        fresh, old, snapshot = candidates.finds.where(~known), self._finds, self._snapshot
        # An item that is in few tracked patterns is rare in the window too.
        in_patterns = dict(
            zip(self._items, np.bincount(old.codes, minlength=len(self._items)).tolist(), strict=True)
        )
        rarity = -np.array([in_patterns.get(item, 0) for item in candidates.items], np.int64)
        valuer = Valuer(candidates.items, fresh.offsets, fresh.codes, rarity)
        sums, counts = valuer.over(snapshot.batches, snapshot.newest, snapshot.settings.decay)
        items, codes = common_codes([(self._items, old.codes), (candidates.items, fresh.codes)])
        offsets = offsets_of(np.concatenate([old.lengths, fresh.lengths]))
        self._track(
            Found(
                items, FoundPatterns(offsets, codes, np.append(old.sums, sums), np.append(old.counts, counts))
            )
        )


def _mine(
    snapshot: "Snapshot", batches: list[Batch], query: Query, threshold: Fraction, most: int, control: Control
) -> Found | None:
    unfiltered = replace(query, min_count=1, reinduction=10**15)
    problem = pose(snapshot.settings, batches, snapshot.newest, unfiltered)
    finds = find_fewer_than(problem, threshold, most, control)
    if finds is None:
        return None
    items, codes = without_unused(problem.items, finds.codes)
    return Found(items, finds._replace(codes=codes))


def _rows_since(snapshot: "Snapshot", sizes: dict[int, int]) -> list[Batch]:
    grown = [batch for batch in snapshot.batches if len(batch) > sizes.get(batch.number, 0)]
    return [
        Batch(batch.number, (batch.rows(sizes[batch.number]),)) if batch.number in sizes else batch
        for batch in grown
    ]


def _losses_undone(rows: Rows) -> Rows:
    """A row with a loss raises sums by leaving, just as its opposite would by entering."""
    rows = rows[np.diff(offsets_of(rows.values < 0)[rows.offsets]) > 0]
    return Rows(rows.items, rows.offsets, rows.codes, -rows.values)


def _eligible_names(snapshot: "Snapshot", reinduction: int) -> set[str]:
    pieces: list[Rows] = []
    for batch in reversed(snapshot.batches):
        if sum(map(len, pieces)) >= reinduction:
            break
        pieces[:0] = batch.pieces
    rows = Rows.concat(pieces)
    return set(map(rows.items.__getitem__, np.flatnonzero(eligible_items(rows, reinduction)).tolist()))


def _marks_of(found: Found) -> Ints:
    """A 64-bit hash of each pattern, whatever its codes."""
    marks = np.fromiter(map(hash, found.items), np.int64, len(found.items))
    return np.diff(offsets_of(marks[found.finds.codes])[found.finds.offsets])
