"""A window at one moment. It never changes, so any thread can mine it while the stream goes on."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from tidemine import hui, ihuqi, shau, uds_fim
from tidemine import sum as scented
from tidemine.batch import Batch
from tidemine.errors import SettingError
from tidemine.ordering import Finds
from tidemine.question import Question
from tidemine.result import Result
from tidemine.rules import add_rules
from tidemine.scale import UNITS, Scale, as_written
from tidemine.search.problem import Problem
from tidemine.search.team import Control, Signal, search
from tidemine.settings import Query, Settings
from tidemine.threads import thread_count
from tidemine.valuing import value_patterns

_POSE: dict[str, Callable[[Question], Problem]] = {
    "shau": shau.pose,
    "uds-fim": uds_fim.pose,
    "hui": hui.pose,
    "sum": scented.pose,
    "ihuqi": ihuqi.pose,
}


@dataclass(frozen=True, eq=False)
class Snapshot:
    settings: Settings
    key: str | None
    batches: tuple[Batch, ...]
    """Oldest first."""
    newest: int
    rise: int = 0
    """How far `sum` has raised its threshold, in ten-thousandths."""
    version: tuple[int, int] = field(default=(0, 0))
    """Differs from an earlier snapshot's whenever the window has changed."""

    @cached_property
    def weights(self) -> tuple[float, ...]:
        return tuple(self.settings.decay ** (self.newest - batch.number) for batch in self.batches)

    @cached_property
    def transactions(self) -> int:
        return sum(map(len, self.batches))

    @property
    def total(self) -> float:
        return float(self._total)

    @property
    def scale(self) -> Scale:
        """Turns the sums of `value_patterns` into this window's values."""
        if self.settings.algorithm == "uds-fim":
            return uds_fim.SCALE
        return Scale(UNITS, averages=self.settings.algorithm == "shau", exact=self.settings.decay == 1)

    @cached_property
    def _total(self) -> Fraction:
        totals = [batch.summary.total for batch in self.batches]
        if self.settings.decay == 1:
            return Fraction(sum(totals), self.scale.steps)
        return Fraction(math.fsum(np.multiply(totals, self.weights, dtype=float))) / self.scale.steps

    def threshold(self, query: Query) -> Fraction:
        """The least value that the query selects; 0 for `top_k`."""
        if query.min_ratio is not None:
            return as_written(query.min_ratio) * self._total
        if query.min_value is None:
            return Fraction(0)
        rises = query.raise_threshold and scented.rises(self.settings)
        return as_written(query.min_value) + Fraction(self.rise if rises else 0, UNITS)

    def blank_result(self) -> Result:
        """A result that describes this window and has no patterns."""
        start = min((batch.summary.start_time for batch in self.batches), default=math.inf)
        end = max((batch.summary.end_time for batch in self.batches), default=math.inf)
        return Result(
            self.settings.algorithm,
            items=[],
            offsets=np.zeros(1, np.int64),
            codes=np.empty(0, np.int32),
            values=np.empty(0),
            counts=np.empty(0, np.int64),
            key=self.key,
            transactions=self.transactions,
            total=self.total,
            first_batch=self.batches[0].number if self.batches else None,
            last_batch=self.newest if self.batches else None,
            start_time=start if math.isfinite(start) else None,
            end_time=end if math.isfinite(end) else None,
        )

    def problem(self, query: Query) -> Problem:
        weights = self.weights if self.settings.decay < 1 else None
        return _POSE[self.settings.algorithm](Question.of(self.batches, weights, query))

    def mine(
        self,
        query: Query | None = None,
        *,
        threads: int | None = None,
        stop: Signal | None = None,
        progress: Callable[[float], None] | None = None,
        share: tuple[int, int] = (0, 1),
        slide: bool = True,
    ) -> Result:
        """Answer a query, by default the miner's own.

        `stop` ends the search as `max_seconds` would, and `progress` is told the share that is done.
        `share=(i, n)` searches one of n parts, whose results `merge_results` makes whole.
        """
        if threads is not None and threads < 1:
            raise SettingError(f"threads must be at least 1, not {threads}")
        query = query or self.settings.query
        control = Control(thread_count(threads), query.max_seconds, stop, progress, share)
        problem = self.problem(query)
        finds, finished, _ = search(problem, self.threshold(query), query.limit, control)
        result = self._result(problem, finds, query, finished)
        if query.min_confidence is None:
            return result
        return add_rules(result, query, lambda *patterns: value_patterns(self, *patterns)[0], stop, finds.sums)

    def _result(self, problem: Problem, finds: Finds, query: Query, finished: bool) -> Result:
        patterns: dict[str, Any] = {"codes": finds.codes}
        if problem.quantity_of is not None:
            patterns["codes"] = problem.item_of[finds.codes // problem.spans]
            patterns["quantities"] = ihuqi.ranges_of(problem, finds.codes)
        result = replace(
            self.blank_result(),
            items=problem.items,
            offsets=finds.offsets,
            values=problem.scale.values(finds.sums, finds.lengths),
            counts=finds.counts,
            threshold=problem.scale.reported(self.threshold(query)),
            cut_by=None if finished else "max_seconds",
            **patterns,
        )
        return result.cut_to(query)
