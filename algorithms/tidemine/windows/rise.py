"""A threshold that rises, as each batch starts, by the least positive total utility of any one item.

After a revision, the steps since are worked out again, as if the stream had been right the first time.
"""

from collections.abc import Sequence

import numpy as np

from tidemine.common.arrays import Array, Ints
from tidemine.common.compiled import kernel
from tidemine.model.batch import Batch, rows_of
from tidemine.model.rows import Rows, recode

_LOW_BITS = 24
_MOST_UNCOUNTED = 64
_OVERHEAD_BYTES = 180
_ARRAYS_BYTES = 260
_NO_CODES, _NO_TOTALS = np.empty(0, np.int32), np.empty((2, 0), np.int64)


class Rise:
    """Keeps each item's total as rows come into view. All rows must be in one vocabulary's codes."""

    __slots__ = ("_codes", "_has_delays", "_totals", "_uncounted", "amount", "nbytes", "started")

    def __init__(self) -> None:
        self.amount, self.nbytes = 0, _OVERHEAD_BYTES
        self.started: int | None = None
        """The last batch that has started."""
        self._uncounted: list[Batch] = []
        self._has_delays = False
        # The items that have occurred, ascending, and their totals in high and low parts so that none wraps.
        self._codes, self._totals = _NO_CODES, _NO_TOTALS

    def see(self, part: Batch) -> None:
        if self.started is None or part.number > self.started:
            self._count_waiting()
            self.amount += _whole(_least_positive(self._totals))
            self.started = part.number
        self._uncounted.append(part)
        self.nbytes += part.nbytes
        if len(self._uncounted) >= _MOST_UNCOUNTED:
            self._count_waiting()

    def revise(self, before: Sequence[Batch], now: Sequence[Batch]) -> None:
        """Takes all the batches that are seen, before and after some were revised."""
        self._count_waiting()
        changed = [place for place, batch in enumerate(now) if batch is not before[place]]
        if not changed:
            return
        first = 0 if self._has_delays else changed[0]
        self.amount -= self._steps_of(before[first:])
        self._count(rows_of(before[place] for place in changed), -1)
        self._count(rows_of(now[place] for place in changed), 1)
        self.amount += self._steps_of(now[first:])

    def _steps_of(self, last_batches: Sequence[Batch]) -> int:
        """How far the threshold rose as these started, found by taking their rows off the totals again."""
        batches = [batch.with_voids() for batch in last_batches]
        rows = rows_of(batches)
        seen_in = np.repeat([batch.number for batch in batches], list(map(len, batches)))
        if rows.delays is not None:
            order = np.argsort(seen_in + rows.delays, kind="stable")
            rows, seen_in = rows[order], (seen_in + rows.delays)[order]
        bounds = rows.offsets[np.append(np.unique(seen_in, return_index=True)[1], len(rows))]
        return _whole(
            _steps_back(self._totals.copy(), self._slots(rows, rows.used_codes()), rows.values, bounds)
        )

    def _count_waiting(self) -> None:
        if self._uncounted:
            rows, self._uncounted = rows_of(self._uncounted), []
            self._has_delays |= rows.delays is not None
            self._count(rows, 1)

    def _count(self, rows: Rows, sign: int) -> None:
        used = rows.used_codes()
        places = np.searchsorted(self._codes, used)
        is_new = np.searchsorted(self._codes, used, "right") == places
        if is_new.any():
            self._codes = np.insert(self._codes, places[is_new], used[is_new])
            self._totals = np.ascontiguousarray(np.insert(self._totals, places[is_new], 0, axis=1))
        _add(self._totals, self._slots(rows, used), rows.values, sign)
        self.nbytes = _OVERHEAD_BYTES + _ARRAYS_BYTES + self._codes.nbytes + self._totals.nbytes

    def _slots(self, rows: Rows, used: Array) -> Array:
        """Each line's place in the totals. `used` are the rows' distinct codes."""
        if len(self._codes) == len(rows.items):
            return rows.codes
        slot_of = np.empty(len(rows.items), np.int32)
        slot_of[used] = np.searchsorted(self._codes, used)
        return recode(rows.codes, slot_of)


def _whole(parts: tuple[int, int]) -> int:
    return (parts[0] << _LOW_BITS) + parts[1]


@kernel
def _add(totals: Ints, slots: Array, values: Ints, sign: int) -> None:
    for line, slot in enumerate(slots):
        totals[0, slot] += sign * (values[line] >> _LOW_BITS)
        totals[1, slot] += sign * (values[line] & (1 << _LOW_BITS) - 1)


@kernel
def _least_positive(totals: Ints) -> tuple[int, int]:
    least, high, low = np.inf, 0, 0
    for slot in range(totals.shape[1]):
        rough = totals[0, slot] * float(1 << _LOW_BITS) + totals[1, slot]
        if 0 < rough < least:
            least, high, low = rough, totals[0, slot], totals[1, slot]
    return high, low


@kernel
def _steps_back(totals: Ints, slots: Array, values: Ints, bounds: Ints) -> tuple[int, int]:
    """The lines between two `bounds` came into view between two steps."""
    high = low = 0
    for place in range(len(bounds) - 1, 0, -1):
        start, stop = bounds[place - 1], bounds[place]
        _add(totals, slots[start:stop], values[start:stop], -1)
        step = _least_positive(totals)
        high, low = high + step[0], low + step[1]
    return high, low
