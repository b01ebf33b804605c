"""The way of arriving transactions into a store: price them, number them, and place them in batches.

They go in by steps, each of which leaves the store whole. Anything may happen between two steps.
"""

import math
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Floats, Ints
from tidemine.common.interning import intern
from tidemine.errors import Refusal
from tidemine.model.rows import Rows
from tidemine.model.transactions import Transactions
from tidemine.windows.admission import DUPLICATE, LATE, number_by_count, number_by_time
from tidemine.windows.data import WindowData
from tidemine.windows.fingerprints import fingerprints_of
from tidemine.windows.grouping import parts_of
from tidemine.windows.pricing import Pricing
from tidemine.windows.store import Key, Store

_NONE = np.empty(0, np.int64)
_ENDLESS_SPAN = 1 << 61


class Admission(NamedTuple):
    """What became of some transactions."""

    accepted: int
    duplicates: int
    refusals: list[Refusal]


class Arrival:
    """Transactions that are priced, and how far they have gone in."""

    def __init__(self, rows: Rows, keys: list[Key], windows: Ints, refusals: list[Refusal]) -> None:
        self.positions: Ints | None = None
        """Each row's place among those offered, if some were refused."""
        if refusals:
            self.positions = np.delete(np.arange(len(rows)), [refusal.position for refusal in refusals])
            rows, windows = rows[self.positions], windows[self.positions] if len(windows) else windows
        self.rows, self.keys, self.refusals = rows, keys, refusals
        self.windows = windows
        """For each row, its place in `keys`; empty where there is one window."""
        self.numbers = np.empty(len(rows), np.int64)
        """Each row's batch, or why it has none."""
        self.places = _NONE
        """For batches by count, each window's newest batch and its size after the last step."""
        self.done = 0

    @property
    def is_done(self) -> bool:
        return self.done == len(self.numbers)

    def admission(self) -> Admission:
        late = np.flatnonzero(self.numbers == LATE)
        times = [] if self.rows.times is None else self.rows.times[late].tolist()
        positions = late if self.positions is None else self.positions[late]
        refusals = self.refusals + [
            Refusal(row, "late", f"its time, {_written(time)}, is in a batch that has left the window")
            for row, time in zip(positions.tolist(), times, strict=True)
        ]
        duplicates = int(np.count_nonzero(self.numbers == DUPLICATE))
        return Admission(len(self.numbers) - len(late) - duplicates, duplicates, sorted(refusals))


class Intake:
    """Takes transactions into one store, and keeps its clock."""

    def __init__(self, store: Store) -> None:
        self._store, self._settings = store, store.settings
        self.pricing = Pricing(store.settings, store.catalogue)
        self._span = store.settings.span or _ENDLESS_SPAN
        self._last_places = _NONE
        self.clock: float | None = None
        self.late = self.duplicates = 0

    def prepare(self, transactions: Transactions) -> Arrival:
        """Changes no window."""
        rows, refusals = self.pricing.rows_of(transactions)
        rows.fingerprints = fingerprints_of(transactions, with_costs=self._settings.utility == "profit")
        if self._settings.batch_seconds:
            untimed = np.arange(len(rows)) if rows.times is None else np.flatnonzero(~np.isfinite(rows.times))
            message = "it has no time, which batch_seconds needs"
            refusals += [Refusal(row, "no_time", message) for row in untimed.tolist()]
        keys: list[Key] = [None]
        windows = _NONE
        if self._settings.per_key and transactions.keys is not None:
            listed = transactions.keys.tolist()
            keys, codes = intern(listed)
            windows = codes.astype(np.int64)
            refusals += self._past_key_limit(listed, refusals)
        first_of_each = {refusal.position: refusal for refusal in reversed(refusals)}
        arrival = Arrival(rows, keys, windows, sorted(first_of_each.values()))
        if self._settings.batch_seconds and arrival.rows.times is not None:
            arrival.numbers = self._batch_of(arrival.rows.times)
        return arrival

    def step(self, arrival: Arrival, moves_clock: bool, closes: bool) -> list[WindowData]:
        """Place the next rows. If `closes`, stop where a batch ends, and give the windows as of then."""
        start, arrival.done = arrival.done, len(arrival.numbers)  # An interrupted step is never repeated.
        known, room = self._store.known, self._store.known.room
        if arrival.rows.fingerprints is not None and room < arrival.done - start:
            known.rebuild(self._store.batches(), arrival.done - start)
            room = known.room
        known.forget()  # Until the rows that it has noted are in their batches.
        if self._settings.batch_size:
            stop, closed = self._step_by_count(arrival, start, closes)
        else:
            stop, closed = self._step_by_time(arrival, start, moves_clock, closes)
        known.room, arrival.done = room - (0 if arrival.rows.fingerprints is None else stop - start), stop
        if arrival.is_done:
            self._store.free_unused_items()
        return closed

    def advance(self, clock: float, closes: bool) -> list[WindowData]:
        if not self._settings.batch_seconds or (self.clock is not None and clock <= self.clock):
            return []
        self.clock = clock
        return self._store.move_to(int(self._batch_of(np.array([clock]))[0]), closes)

    def _step_by_count(self, arrival: Arrival, start: int, closes: bool) -> tuple[int, list[WindowData]]:
        store, size, fingerprints = self._store, self._settings.batch_size or 0, arrival.rows.fingerprints
        if not start or arrival.places is not self._last_places:  # Others have arrived since its last step.
            arrival.places = self._last_places = np.array(
                list(map(store.newest_place, arrival.keys)), np.int64
            )
        stop = start + number_by_count(
            arrival.numbers[start:],
            arrival.windows[start:],
            arrival.places,
            _NONE if fingerprints is None else fingerprints[start:],
            store.known.table,
            size,
            self._span,
            closes,
        )
        self._place(arrival, start, stop)
        window = arrival.windows[stop - 1] if len(arrival.windows) else 0
        has_filled = closes and arrival.numbers[stop - 1] > LATE and arrival.places[window, 1] == size
        return stop, [store.snapshot(arrival.keys[window])] if has_filled else []

    def _step_by_time(
        self, arrival: Arrival, start: int, moves_clock: bool, closes: bool
    ) -> tuple[int, list[WindowData]]:
        store, times, fingerprints = self._store, arrival.rows.times, arrival.rows.fingerprints
        assert times is not None
        stop = start + number_by_time(
            arrival.numbers[start:],
            _NONE if fingerprints is None else fingerprints[start:],
            store.known.table,
            store.newest,
            self._span,
            moves_clock,
        )
        placed = self._place(arrival, start, stop)
        if stop < len(times):  # This row starts a batch.
            return stop, self.advance(float(times[stop]), closes)
        if moves_clock and placed.times is not None and len(placed):
            self.advance(float(placed.times.max()), False)
        return stop, []

    def _place(self, arrival: Arrival, start: int, stop: int) -> Rows:
        """Add those of the numbered rows that have a batch, and return them."""
        store, keys = self._store, arrival.keys
        arrival.rows, like = store.adopt(arrival.rows)
        rows = arrival.rows if stop - start == len(arrival.rows) else arrival.rows[start:stop]
        windows, numbers = arrival.windows[start:stop], arrival.numbers[start:stop]
        # A slice keeps alive all that arrived with it, which matters where some of that can leave first.
        copies = rows is not arrival.rows or bool(self._settings.span or self._settings.per_key)
        if not (taken := numbers > LATE).all():
            self.late += int(np.count_nonzero(numbers == LATE))
            self.duplicates += int(np.count_nonzero(numbers == DUPLICATE))
            rows, numbers, windows = rows[taken], numbers[taken], windows[taken] if len(windows) else windows
        for window, part in parts_of(rows, windows, numbers, like, copies) if len(rows) else ():
            store.append(keys[window], part)
        return rows

    def _batch_of(self, times: Floats) -> Ints:
        """Whole microseconds keep a time that is on a boundary, such as 0.3 by 0.1, in the later batch."""
        length = round((self._settings.batch_seconds or 1) * 1e6)
        origin = round((self._settings.batch_origin or 0) * 1e6)
        return (np.rint(np.clip(times, -4e12, 4e12) * 1e6).astype(np.int64) - origin) // min(length, 1 << 62)

    def _past_key_limit(self, keys: list[Key], refused: list[Refusal]) -> list[Refusal]:
        held, most = self._store.windows, self._settings.max_keys
        if len(held) + len(keys) <= most:
            return []
        skipped = {refusal.position for refusal in refused}
        fresh = dict.fromkeys(key for row, key in enumerate(keys) if key not in held and row not in skipped)
        excess = set(list(fresh)[max(0, most - len(held)) :])
        message = f"its key is new, and there are already {most:,} windows (max_keys)"
        return [Refusal(row, "keys", message) for row, key in enumerate(keys) if key in excess]


def _written(time: float) -> str:
    return (
        datetime.fromtimestamp(time, UTC).isoformat()
        if 0 <= time < 2e11 and math.isfinite(time)
        else str(time)
    )
