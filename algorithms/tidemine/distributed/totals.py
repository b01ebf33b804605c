"""What the coordinator knows of all the sites together, and how their patterns become one result."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from tidemine.common.arrays import Ints
from tidemine.distributed.local_thresholds import MARGIN
from tidemine.distributed.site import Summary
from tidemine.errors import InputError
from tidemine.model.patterns import Itemsets, Patterns
from tidemine.model.scale import UNITS, as_written
from tidemine.queries.results import merge_results
from tidemine.queries.scratch import EXACT_STEPS
from tidemine.result import Pattern, Result
from tidemine.settings import Settings
from tidemine.windows.data import WindowData


class GlobalTotals:
    """The sites' items and totals added up, and the best patterns so far."""

    def __init__(self, settings: Settings, summaries: Sequence[Summary]) -> None:
        if (turnover := sum(summary.turnover for summary in summaries)) >= EXACT_STEPS:
            raise InputError(
                f"the files' utilities add up to {turnover / UNITS:.4g}, past the limit of "
                f"{EXACT_STEPS / UNITS:.2g} for exact sums across sites: state prices in a larger unit"
            )
        total = sum((summary.total for summary in summaries), Fraction(0))
        self._query = query = settings.query
        no_rows = WindowData(settings, None, (), 0)
        self._scale, self._view = no_rows.scale, no_rows.view()
        self._threshold = as_written(query.min_value or 0) + as_written(query.min_ratio or 0) * total
        blank = _joined(settings, [summary.blank for summary in summaries], float(total))
        self.best = replace(blank, threshold=self._scale.reported(self._threshold))
        """The first `query.limit` of the patterns that qualify, among those valued so far."""
        self._seen = blank
        names = np.array([item for summary in summaries for item in summary.blank.items], object)
        self._items, codes = np.unique(names, return_inverse=True)
        self._bounds = np.bincount(codes, np.concatenate([summary.bounds for summary in summaries]))
        self._counts = np.bincount(codes, np.concatenate([summary.counts for summary in summaries]))

    @property
    def last_wanted(self) -> Pattern | None:
        """The last of the best, once there are as many as the query can want."""
        return self.best[-1] if len(self.best) == self._query.limit else None

    @property
    def threshold(self) -> float:
        """What a pattern must be worth to be among the best."""
        return self.last_wanted.value if self.last_wanted else float(self._threshold)

    def promising(self) -> list[str]:
        """The items that can be in such a pattern."""
        can_reach = self._bounds >= self.threshold * (1 - MARGIN)
        places = np.arange(len(self._items) + 1)
        singles = Itemsets(list(self._items), places, places[:-1].astype(np.int32))
        for constraint in self._query.constraints:
            if constraint.is_anti_monotone:
                can_reach &= constraint.keeps(
                    Patterns(singles, np.asarray(self._bounds, float), self._counts), self._view
                )
        return list(self._items[can_reach])

    def new_among(self, reports: Sequence[Result]) -> Itemsets:
        """The reports' patterns that no earlier call has given, each once."""
        # With equal values, patterns are ordered by their items, which puts the repeats side by side.
        fresh = [
            replace(one, values=np.ones(len(one)), counts=np.zeros(len(one), np.int64)) for one in reports
        ]
        merged = merge_results([self._seen, *fresh])
        firsts = _run_starts(merged)
        distinct = merged[firsts]
        new: Result = distinct[np.add.reduceat(merged.counts, firsts) == 0]
        self._seen = replace(distinct, counts=np.ones(len(distinct), np.int64))
        return new.itemsets

    def admit(self, candidates: Patterns) -> None:
        """Add to the best the candidates that qualify, given their sums and counts over all sites."""
        reach = self._scale.reaches(candidates.sums, candidates.itemsets.lengths, self._threshold)
        kept = self._query.narrow(candidates.where(reach), self._view)
        values = self._scale.values(kept.sums, kept.itemsets.lengths)
        valued = replace(self.best, **kept.itemsets._asdict(), values=values, counts=kept.counts)
        self.best = merge_results([self.best, valued], self._query.limit)


def _run_starts(ordered: Result) -> Ints:
    """The patterns whose items differ from those of the one before."""
    lengths = np.diff(ordered.offsets)
    in_previous = np.maximum(np.arange(len(ordered.codes)) - np.repeat(lengths, lengths), 0)
    differs = np.logical_or.reduceat(ordered.codes != ordered.codes[in_previous], ordered.offsets[:-1])
    return np.flatnonzero(differs | (np.diff(lengths, prepend=0) != 0))


def _joined(settings: Settings, blanks: Sequence[Result], total: float) -> Result:
    """The result's description of the window, as if one miner had read the files in turn."""

    def known(name: str) -> list[float]:
        return [value for blank in blanks if (value := getattr(blank, name)) is not None]

    transactions = sum(blank.transactions for blank in blanks)
    batches = list(map(int, known("first_batch") + known("last_batch")))
    if batches and settings.batch_size:
        batches = [0, (transactions - 1) // settings.batch_size]
    return replace(
        blanks[0],
        items=[],
        transactions=transactions,
        total=total,
        first_batch=min(batches, default=None),
        last_batch=max(batches, default=None),
        start_time=min(known("start_time"), default=None),
        end_time=max(known("end_time"), default=None),
    )
