"""A window at one moment. It never changes, so any thread can read it while the stream goes on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, reduce
from operator import xor

import numpy as np

from tidemine.model.batch import Batch
from tidemine.model.catalogue import Catalogue
from tidemine.model.scale import UNITS, Scale, as_written
from tidemine.model.view import View
from tidemine.settings import Query, Settings


class WindowId:
    """Shared by all states of one window, so that what is learnt from one can be filed for the next."""

    __slots__ = ("__weakref__",)


@dataclass(frozen=True, eq=False)
class WindowData:
    """What a query reads: a window's batches, with the settings and the catalogue that apply."""

    settings: Settings
    key: str | None
    batches: tuple[Batch, ...]
    """Oldest first."""
    newest: int
    rise: int = 0
    """How far the threshold has risen, in ten-thousandths."""
    version: tuple[int, int] = (0, 0)
    """Higher than an earlier state's whenever the window has changed."""
    window_id: WindowId = field(default_factory=WindowId)
    labels: Mapping[str, str] = field(default_factory=dict)
    catalogue: Catalogue | None = None
    """The one in force. It can change while `version` does not."""

    def view(self) -> View:
        return View(self.batches, self.newest, self.settings.decay, self.settings.measure.multiplies)

    @cached_property
    def transactions(self) -> int:
        return sum(map(len, self.batches))

    @property
    def checksum(self) -> int:
        """Changes with a revision. Unlike `version`, it outlasts a restart."""
        return reduce(xor, (batch.summary.checksum for batch in self.batches), 0)

    @property
    def time_span(self) -> tuple[float | None, float | None]:
        """The earliest and the latest time of a transaction, in Unix seconds."""
        summaries = [batch.summary for batch in self.batches]
        start = min([summary.start_time for summary in summaries], default=math.inf)
        end = max([summary.end_time for summary in summaries], default=math.inf)
        return (start, end) if math.isfinite(start) else (None, None)

    @cached_property
    def scale(self) -> Scale:
        """Turns this window's sums into values."""
        measure = self.settings.measure
        if measure.multiplies:
            return Scale(1, measure.averages, exact=False)
        return Scale(UNITS, measure.averages, exact=self.settings.decay == 1)

    @property
    def total(self) -> float:
        return float(self.exact_total)

    @cached_property
    def exact_total(self) -> Fraction:
        totals = [batch.summary.total for batch in self.batches]
        if self.settings.decay == 1:
            return Fraction(sum(totals), self.scale.steps)
        return Fraction(math.fsum(np.multiply(totals, self.view().weights, dtype=float))) / self.scale.steps

    def threshold(self, query: Query) -> Fraction:
        """The least value that the query selects; 0 for `top_k`."""
        if query.min_ratio is not None:
            return as_written(query.min_ratio) * self.exact_total
        if query.min_value is None:
            return Fraction(0)
        rises = query.raise_threshold and self.settings.raises_threshold
        return as_written(query.min_value) + Fraction(self.rise if rises else 0, UNITS)
