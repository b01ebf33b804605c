"""The one view of a window's rows, from which the search is set up and given patterns are valued."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from operator import attrgetter

import numpy as np

from tidemine.common.arrays import Floats
from tidemine.model.batch import Batch, rows_of
from tidemine.model.rows import Rows

_SUMMARY = attrgetter("summary")


@dataclass(frozen=True, eq=False)
class View:
    """Batches, oldest first, each with the weight that its age gives it. It lasts for one query."""

    batches: tuple[Batch, ...]
    newest: int
    decay: float
    multiplies: bool
    """Its lines hold probabilities, and not utilities."""

    def fading_since(self, number: int) -> float:
        """The weight of a batch with this number: what a sum is multiplied by since that was the newest."""
        return self.decay ** (self.newest - number)

    @cached_property
    def weights(self) -> list[float]:
        return [self.fading_since(batch.number) for batch in self.batches]

    @cached_property
    def row_weights(self) -> Floats:
        if self.decay == 1:
            return np.ones(self.transactions)
        return np.repeat(np.array(self.weights), np.array(list(map(len, self.batches)), np.int64))

    @cached_property
    def transactions(self) -> int:
        return sum(map(len, self.batches))

    @cached_property
    def turnover(self) -> int:
        """The utilities added up without their signs or weights."""
        return sum([summary.total + summary.losses for summary in map(_SUMMARY, self.batches)])

    @cached_property
    def rows(self) -> Rows:
        """All rows, with their own items only, in code point order."""
        return self.joined_rows().compact()

    def joined_rows(self) -> Rows:
        return rows_of(self.batches)

    def of(self, batches: list[Batch] | tuple[Batch, ...]) -> "View":
        """Other batches, weighted as they are in this window."""
        return View(tuple(batches), self.newest, self.decay, self.multiplies)

    def with_rows(self, rows: Rows) -> "View":
        """The same batches, with another row in place of each of theirs."""
        # Without decay the batches still matter: they tell incremental mining which rows have moved.
        starts = accumulate(map(len, self.batches), initial=0)
        return self.of(
            [
                one.with_rows(rows[start : start + len(one)])
                for one, start in zip(self.batches, starts, strict=False)
            ]
        )

    def runs(self, fewest: int) -> Iterator["View"]:
        """The view in parts. Batches of under `fewest` rows are joined."""
        start = size = 0
        for stop, batch in enumerate(self.batches, 1):
            size += len(batch)
            if size >= fewest or stop == len(self.batches):
                yield self.of(self.batches[start:stop])
                start, size = stop, 0

    def recent_items(self, transactions: int) -> set[str]:
        """The items of the last so many transactions."""
        start, held = len(self.batches), 0
        while start and held < transactions:
            start -= 1
            held += len(self.batches[start])
        rows = self.of(self.batches[start:]).joined_rows()[max(0, held - transactions) :]
        return set(map(rows.items.__getitem__, rows.used_codes().tolist()))
