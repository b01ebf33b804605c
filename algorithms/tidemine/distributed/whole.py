"""What the coordinator knows of all the sites together, and how their patterns become one result."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from tidemine.arrays import Floats, Ints
from tidemine.distributed.site import Patterns, Summary
from tidemine.errors import InputError
from tidemine.merging import merge_results
from tidemine.result import Result
from tidemine.scale import UNITS, as_written
from tidemine.settings import Query, Settings
from tidemine.snapshot import Snapshot

_EXACT_TURNOVER = 2**53
_UNCUT = Query(min_value=1, max_patterns=0)


class Whole:
    def __init__(self, settings: Settings, summaries: Sequence[Summary]) -> None:
        if (turnover := sum(summary.turnover for summary in summaries)) >= _EXACT_TURNOVER:
            raise InputError(
                f"the files' utilities add up to {turnover / UNITS:.4g}, past the limit of "
                f"{_EXACT_TURNOVER / UNITS:.2g} for exact sums across sites: state prices in a larger unit"
            )
        self.scale = Snapshot(settings, None, (), 0).scale
        self.total = sum((summary.total for summary in summaries), Fraction(0))
        self.blank = _joined(settings, [summary.blank for summary in summaries], float(self.total))
        names = np.array([item for summary in summaries for item in summary.blank.items], object)
        self._items, codes = np.unique(names, return_inverse=True)
        self._bounds = np.bincount(codes, np.concatenate([summary.bounds for summary in summaries]))
        self._counts = np.bincount(codes, np.concatenate([summary.counts for summary in summaries]))

    def threshold(self, query: Query) -> Fraction:
        """0 for `top_k`."""
        if query.min_ratio is not None:
            return as_written(query.min_ratio) * self.total
        return as_written(query.min_value or 0)

    def promising(self, least: float, query: Query) -> list[str]:
        """The items that can be in a pattern worth `least`."""
        return list(self._items[(self._bounds >= least) & (self._counts >= query.min_count)])

    def select(self, patterns: Patterns, sums: Floats, counts: Ints, query: Query) -> Result:
        """The first `query.limit` of the candidates that qualify, given their sums over all sites."""
        threshold, lengths = self.threshold(query), np.diff(patterns.offsets)
        valued = replace(
            self.blank,
            **patterns._asdict(),
            values=self.scale.values(sums, lengths),
            counts=counts,
            threshold=self.scale.reported(threshold),
        )
        qualify = self.scale.reaches(sums, lengths, threshold) & (counts >= query.min_count)
        return merge_results([valued[qualify]], _UNCUT)[: query.limit]


def distinct(results: Sequence[Result]) -> Patterns:
    """The results' patterns, each once."""
    # With equal values, patterns are ordered by their items, which puts the repeats side by side.
    merged = merge_results([replace(result, values=np.ones(len(result))) for result in results], _UNCUT)
    if len(merged):
        lengths = np.diff(merged.offsets)
        in_previous = np.maximum(np.arange(len(merged.codes)) - np.repeat(lengths, lengths), 0)
        differs = np.logical_or.reduceat(merged.codes != merged.codes[in_previous], merged.offsets[:-1])
        merged = merged[differs | (np.diff(lengths, prepend=0) != 0)]
    return Patterns(merged.items, merged.offsets, merged.codes)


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
        labels={item: label for blank in blanks for item, label in blank.labels.items()},
    )
