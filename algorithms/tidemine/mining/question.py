"""A window's rows and a query: what each algorithm turns into a problem for the search."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tidemine.common.arrays import Floats
from tidemine.errors import InputError
from tidemine.model.scale import Scale
from tidemine.search.problem import Problem
from tidemine.settings import Query
from tidemine.windows.batch import Batch
from tidemine.windows.rows import Rows

MOST_LINES = 2**30


@dataclass(frozen=True, eq=False)
class Question:
    rows: Rows
    """With their own items only, in code point order."""
    weights: Floats | None
    """One for each row; None without decay."""
    turnover: int
    """The utilities added up without their signs."""
    query: Query

    @classmethod
    def of(cls, batches: Sequence[Batch], weights: Sequence[float] | None, query: Query) -> "Question":
        rows = Rows.concat([piece for batch in batches for piece in batch.pieces]).compact()
        if len(rows.codes) > MOST_LINES:
            raise InputError(f"the window holds more than {MOST_LINES:,} lines: use a shorter one")
        row_weights = None if weights is None else np.repeat(weights, [len(batch) for batch in batches])
        turnover = sum(batch.summary.total + batch.summary.losses for batch in batches)
        return cls(rows, row_weights, turnover, query)

    def problem(self, values: Floats, bases: Floats, scale: Scale, **particulars: Any) -> Problem:
        rows, query = self.rows, self.query
        return Problem(
            offsets=rows.offsets.astype(np.int32),
            columns=rows.codes,
            values=values,
            bases=bases,
            items=rows.items,
            item_of=np.arange(len(rows.items), dtype=np.int32),
            scale=scale,
            required=tuple(map(self._code_of, query.containing)),
            min_count=query.min_count,
            min_length=query.min_length,
            max_length=query.max_length,
            **particulars,
        )

    def _code_of(self, item: str) -> int:
        """An item that the window lacks gets a code that no line has."""
        code = bisect_left(self.rows.items, item)
        return code if self.rows.items[code : code + 1] == [item] else -1
