"""A window at one moment. It never changes, so any thread can mine it while the stream goes on."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from tidemine import sum as scented
from tidemine import uds_fim
from tidemine.common.threads import thread_count
from tidemine.errors import SettingError
from tidemine.mining.posing import pose
from tidemine.mining.slide import Slide
from tidemine.mining.valuing import value_patterns
from tidemine.model.scale import UNITS, Scale, as_written
from tidemine.result import Result
from tidemine.rules import add_rules
from tidemine.search.control import Control, Signal
from tidemine.search.driver import find_patterns
from tidemine.search.patterns import FoundPatterns
from tidemine.search.quantities import spelled_out
from tidemine.settings import Query, Settings
from tidemine.windows.batch import Batch


@dataclass(frozen=True, eq=False)
class Snapshot:
    settings: Settings
    key: str | None
    batches: tuple[Batch, ...]
    """Oldest first."""
    newest: int
    rise: int = 0
    """How far `sum` has raised its threshold, in ten-thousandths."""
    version: tuple[int, int] = (0, 0)
    """Differs from an earlier snapshot's whenever the window has changed."""
    slide: Slide | None = None
    """What earlier searches of the same window have left for later ones."""
    labels: Mapping[str, str] = field(default_factory=dict)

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
            labels=self.labels,
            transactions=self.transactions,
            total=self.total,
            first_batch=self.batches[0].number if self.batches else None,
            last_batch=self.newest if self.batches else None,
            start_time=start if math.isfinite(start) else None,
            end_time=end if math.isfinite(end) else None,
        )

    def mine(
        self,
        query: Query | None = None,
        *,
        threads: int | None = None,
        stop: Signal | None = None,
        progress: Callable[[float], None] | None = None,
        part: tuple[int, int] = (0, 1),
        slide: bool = True,
    ) -> Result:
        """Answer a query, by default the miner's own.

        `stop` ends the search as `max_seconds` would, and `progress` is told the fraction that is done.
        `part=(i, n)` searches one of n parts, whose results `merge_results` makes whole.
        `slide=False` searches from scratch, whatever earlier searches have left.
        """
        if threads is not None and threads < 1:
            raise SettingError(f"threads must be at least 1, not {threads}")
        query = query or self.settings.query
        control = Control(thread_count(threads), query.max_seconds, stop, progress, part, query.max_megabytes)
        tracker = self.slide if slide and self.slide and part == (0, 1) and Slide.suits(self) else None
        found = tracker and tracker.answer(self, query, control)
        if found:
            result, finds = self._result(query, found.items, self.scale, found.finds), found.finds
        else:
            started = time.monotonic()
            result, finds = self._from_scratch(query, control)
            if tracker:
                tracker.note(self, query, result.cut_to(query), time.monotonic() - started)
        result = result.cut_to(query)
        if query.min_confidence is None:
            return result
        return add_rules(
            result, query, lambda *patterns: value_patterns(self, *patterns)[0], control, finds.sums
        )

    def _from_scratch(self, query: Query, control: Control) -> tuple[Result, FoundPatterns]:
        problem = pose(self.settings, self.batches, self.newest, query)
        finds, finished = find_patterns(problem, self.threshold(query), query.limit, control)
        result = self._result(query, problem.items, problem.scale, finds)
        if problem.quantity_of is not None:
            codes, quantities = spelled_out(problem, finds.codes)
            result = replace(result, codes=codes, quantities=quantities)
        return result if finished else replace(result, cut_by=control.cut_by), finds

    def _result(self, query: Query, items: list[str], scale: Scale, finds: FoundPatterns) -> Result:
        return replace(
            self.blank_result(),
            items=items,
            offsets=finds.offsets,
            codes=finds.codes,
            values=scale.values(finds.sums, finds.lengths),
            counts=finds.counts,
            threshold=scale.reported(self.threshold(query)),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        window = self.settings, self.key, self.batches, self.newest, self.rise, self.version
        return Snapshot, (*window, None, self.labels)
