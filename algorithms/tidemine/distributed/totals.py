"""What the coordinator knows of all the sites together."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from tidemine.distributed.site import Summary
from tidemine.errors import InputError
from tidemine.model.scale import UNITS, as_written
from tidemine.queries.scratch import EXACT_STEPS, constrained
from tidemine.result import Result
from tidemine.search.patterns import FoundPatterns
from tidemine.search.problem import Problem
from tidemine.settings import Query, Settings
from tidemine.windows.data import WindowData


class GlobalTotals:
    """The sites' items and totals, added up."""

    def __init__(self, settings: Settings, summaries: Sequence[Summary]) -> None:
        if (turnover := sum(summary.turnover for summary in summaries)) >= EXACT_STEPS:
            raise InputError(
                f"the files' utilities add up to {turnover / UNITS:.4g}, past the limit of "
                f"{EXACT_STEPS / UNITS:.2g} for exact sums across sites: state prices in a larger unit"
            )
        self._total = sum((summary.total for summary in summaries), Fraction(0))
        self._no_rows = WindowData(settings, None, (), 0)
        self._blank = _joined(settings, [summary.blank for summary in summaries], float(self._total))
        self._longest = max(summary.longest for summary in summaries)
        self.items = sorted({item for summary in summaries for item in summary.blank.items})

    def threshold(self, query: Query) -> Fraction:
        return as_written(query.min_value or 0) + as_written(query.min_ratio or 0) * self._total

    def outline(self, query: Query) -> Problem:
        """The query as the joint search takes it: a problem whose one row holds every item."""
        codes = np.arange(len(self.items), dtype=np.int32)
        problem = Problem(
            offsets=np.array([0, len(codes)], np.int32),
            columns=codes,
            values=np.ones(len(codes)),
            bases=np.zeros(1),
            items=self.items,
            item_of=codes,
            scale=self._no_rows.scale,
            multiplies=self._no_rows.settings.measure.multiplies,
            longest_row=self._longest,
        )
        return constrained(problem, self._no_rows.view(), query)

    def empty_result(self, query: Query) -> Result:
        return replace(self._blank, threshold=self._no_rows.scale.reported(self.threshold(query)))

    def result_of(self, query: Query, found: FoundPatterns) -> Result:
        return replace(
            self.empty_result(query),
            items=self.items,
            offsets=found.offsets,
            codes=found.codes,
            values=self._no_rows.scale.values(found.sums, found.lengths),
            counts=found.counts,
        )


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
