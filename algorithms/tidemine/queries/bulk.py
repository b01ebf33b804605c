"""One query on many small windows at once, such as those of a miner's keys."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from tidemine.common.arrays import Codes, Floats, Ints, offsets_of
from tidemine.model.patterns import Itemsets, Patterns
from tidemine.model.view import View
from tidemine.queries.results import NO_PATTERNS, cut_to, result_of
from tidemine.queries.run import scope_of
from tidemine.queries.scratch import EXACT_STEPS, build_problem, control_for
from tidemine.result import Result
from tidemine.search.bulk import BulkOutcome, find_in_bulk
from tidemine.settings import Query
from tidemine.windows.data import WindowData

_MOST_TRANSACTIONS = 300
_WINDOWS_AT_ONCE = 256


def mine_small_windows(windows: Sequence[WindowData], query: Query) -> list[Result | None]:
    """What `mine` gives for each of one miner's windows, or None for one that must be mined by itself."""
    results: list[Result | None] = [None] * len(windows)
    if not windows or not _suits(windows[0], query):
        return results
    small = [
        place
        for place, window in enumerate(windows)
        if window.transactions <= _MOST_TRANSACTIONS and window.catalogue is windows[0].catalogue
    ]
    for start in range(0, len(small), _WINDOWS_AT_ONCE):
        places = small[start : start + _WINDOWS_AT_ONCE]
        for place, result in zip(places, _mine([windows[place] for place in places], query), strict=False):
            results[place] = result
    return results


def _suits(window: WindowData, query: Query) -> bool:
    """The query is one plain search, and no constraint depends on which rows are in the window."""
    if window.settings.measure.has_ranges or query.level or query.distinct or query.recent_batches:
        return False
    return query.min_confidence is None and all(
        one.is_incremental and not one.reads_rows and not one.columns(NO_PATTERNS.itemsets)
        for one in query.constraints
    )


@dataclass(frozen=True, eq=False)
class _JoinedView(View):
    """Several windows' rows, end to end, each weighted as in its own window."""

    windows: Sequence[WindowData]

    @cached_property
    def row_weights(self) -> Floats:
        if self.decay == 1:
            return np.ones(self.transactions)
        weights = [weight for window in self.windows for weight in window.view().weights]
        return np.repeat(np.array(weights), np.array(list(map(len, self.batches)), np.int64))


def _mine(windows: list[WindowData], query: Query) -> list[Result | None]:
    first, batches = windows[0], tuple(chain.from_iterable(window.batches for window in windows))
    view = _JoinedView(batches, 0, first.settings.decay, first.settings.measure.multiplies, windows)
    if view.turnover >= EXACT_STEPS:
        return []
    problem = build_problem(first, view, query.resolved(scope_of(first, query, control_for(query))))
    if problem.filters:
        return []
    scale, thresholds = problem.scale, [window.threshold(query) for window in windows]
    floor_of = {threshold: max(scale.floor(threshold), problem.least_sum) for threshold in set(thresholds)}
    row_starts = offsets_of(np.array([window.transactions for window in windows]))
    outcome = find_in_bulk(problem, row_starts, np.array([floor_of[one] for one in thresholds]), query.limit)
    results: list[Result | None] = []
    for window, threshold, patterns, finished in zip(
        windows, thresholds, _split(problem.items, outcome), outcome.finished, strict=True
    ):
        if threshold and (scale.averages or not scale.exact):  # The floor leaves a margin for rounding.
            patterns = patterns.where(scale.reaches(patterns.sums, patterns.itemsets.lengths, threshold))
        results.append(cut_to(result_of(window, query, patterns), query) if finished else None)
    return results


def _split(items: list[str], outcome: BulkOutcome) -> list[Patterns]:
    """Each window's patterns, with only its own items."""
    offsets, codes, sums, counts = outcome.patterns
    line_starts = offsets[outcome.starts]
    owners: Ints = np.repeat(np.arange(len(outcome.finished)), np.diff(line_starts))
    used, places = np.unique(owners * len(items) + codes, return_inverse=True)
    item_starts = np.searchsorted(used, np.arange(len(line_starts)) * len(items))
    own_codes: Codes = (places - item_starts[owners]).astype(np.int32)
    names = list(map(items.__getitem__, (used % max(len(items), 1)).tolist()))
    return [
        Patterns(
            Itemsets(names[item:last_item], offsets[row : last_row + 1] - line, own_codes[line:last_line]),
            sums[row:last_row],
            counts[row:last_row],
        )
        for (row, last_row), (line, last_line), (item, last_item) in zip(
            *(pairwise(starts.tolist()) for starts in (outcome.starts, line_starts, item_starts)), strict=True
        )
    ]
