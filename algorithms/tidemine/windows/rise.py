"""A threshold that rises, as each batch starts, by the least positive total utility of any one item."""

import numpy as np

from tidemine.model.batch import Batch, rows_of

_LOW_BITS = 24
_MOST_UNCOUNTED = 64
_OVERHEAD_BYTES = 180
_ARRAYS_BYTES = 260
_NO_CODES, _NO_TOTALS = np.empty(0, np.int32), np.empty((2, 0), np.int64)


class Rise:
    """Keeps each item's total as rows come into view. All rows must be in one vocabulary's codes."""

    __slots__ = ("_codes", "_started", "_totals", "_uncounted", "amount", "nbytes")

    def __init__(self) -> None:
        self.amount, self.nbytes = 0, _OVERHEAD_BYTES
        self._started: int | None = None
        self._uncounted: list[Batch] = []
        # The items that have occurred, ascending, and their totals in high and low parts so that none wraps.
        self._codes, self._totals = _NO_CODES, _NO_TOTALS

    def see(self, part: Batch) -> None:
        if self._started is None or part.number > self._started:
            self.amount += 0 if self._started is None else self._least_positive()
            self._started = part.number
        self._uncounted.append(part)
        self.nbytes += part.nbytes
        if len(self._uncounted) >= _MOST_UNCOUNTED:
            self._count()

    def _least_positive(self) -> int:
        self._count()
        high, low = self._totals
        rough = high * float(1 << _LOW_BITS) + low
        if not (rough > 0).any():
            return 0
        least = np.where(rough > 0, rough, np.inf).argmin()
        return (int(high[least]) << _LOW_BITS) + int(low[least])

    def _count(self) -> None:
        rows, self._uncounted = rows_of(self._uncounted), []
        used = rows.used_codes()
        places = np.searchsorted(self._codes, used)
        is_new = np.searchsorted(self._codes, used, "right") == places
        if is_new.any():
            self._codes = np.insert(self._codes, places[is_new], used[is_new])
            self._totals = np.insert(self._totals, places[is_new], 0, axis=1)
        is_dense = len(self._codes) == len(rows.items)
        slots = rows.codes if is_dense else np.searchsorted(self._codes, rows.codes)
        np.add.at(self._totals[0], slots, rows.values >> _LOW_BITS)
        np.add.at(self._totals[1], slots, rows.values & ((1 << _LOW_BITS) - 1))
        self.nbytes = _OVERHEAD_BYTES + _ARRAYS_BYTES + self._codes.nbytes + self._totals.nbytes
