"""The way of arriving transactions into a store: price them, number them, and place them in batches."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Bools, Floats, Ints
from tidemine.errors import Refusal
from tidemine.snapshot import Snapshot
from tidemine.transactions import Transactions
from tidemine.windows.admission import DUPLICATE, LATE, LEFT_OUT, number_by_count, number_by_time
from tidemine.windows.fingerprints import fingerprints_of
from tidemine.windows.pricing import Pricing
from tidemine.windows.rows import Rows
from tidemine.windows.store import Key, Store

_NONE = np.empty(0, np.int64)
_ENDLESS_SPAN = 1 << 61


class Arrival(NamedTuple):
    """Transactions that are priced, and have changed nothing yet."""

    rows: Rows
    keys: list[Key]
    windows: Ints
    """For each row, its place in `keys`; empty where there is one window."""
    refusals: list[Refusal]


class Intake:
    def __init__(self, store: Store) -> None:
        self._store, self._settings = store, store.settings
        self._pricing = Pricing(store.settings)
        self.clock: float | None = None

    def prepare(self, transactions: Transactions) -> Arrival:
        rows, refusals = self._pricing.rows_of(transactions)
        rows.times, rows.fingerprints = _times_of(transactions), fingerprints_of(transactions)
        if self._settings.batch_seconds:
            untimed = np.arange(len(rows)) if rows.times is None else np.flatnonzero(~np.isfinite(rows.times))
            message = "it has no time, which batch_seconds needs"
            refusals += [Refusal(row, "no_time", message) for row in untimed.tolist()]
        keys: list[Key] = [None]
        windows = _NONE
        if self._settings.per_key and transactions.keys is not None:
            listed = transactions.keys.tolist()
            keys = list(dict.fromkeys(listed))
            windows = np.fromiter(
                map({key: place for place, key in enumerate(keys)}.__getitem__, listed), np.int64
            )
            refusals += self._past_key_limit(listed, refusals)
        first_of_each = {refusal.position: refusal for refusal in reversed(refusals)}
        return Arrival(rows, keys, windows, sorted(first_of_each.values()))

    def number(self, arrival: Arrival, moves_clock: bool) -> Ints:
        """Each row's batch number, or why it has none. The rows must be placed next."""
        store, rows, span = self._store, arrival.rows, self._settings.span or _ENDLESS_SPAN
        wanted = np.ones(len(rows), np.bool_)
        if arrival.refusals:
            wanted[[refusal.position for refusal in arrival.refusals]] = False
        fingerprints = _NONE if rows.fingerprints is None else rows.fingerprints
        if len(fingerprints):
            store.known.make_room(len(fingerprints), store.batches())
        if batch_size := self._settings.batch_size:
            places = np.array([self._newest_place(key) for key in arrival.keys], np.int64).reshape(-1, 2)
            return number_by_count(
                wanted, arrival.windows, places, fingerprints, store.known.table, batch_size, span
            )
        own = self._batch_of(np.zeros(len(rows)) if rows.times is None else np.where(wanted, rows.times, 0))
        return number_by_time(wanted, own, fingerprints, store.known.table, store.newest, moves_clock, span)

    def place(self, arrival: Arrival, numbers: Ints, moves_clock: bool, closes: bool) -> Iterator[Snapshot]:
        """Add the numbered rows. If `closes`, yield a window as each of its batches ends."""
        rows, windows = arrival.rows, arrival.windows
        if not (taken := numbers > LEFT_OUT).all():
            rows, numbers, windows = rows[taken], numbers[taken], windows[taken] if len(windows) else windows
        if not len(rows):
            return
        rows = self._store.vocabulary.adopt(rows)
        stops = [len(rows)]
        follows_clock = bool(self._settings.batch_seconds) and moves_clock
        if follows_clock:
            stops = [*(np.flatnonzero(np.diff(np.maximum.accumulate(numbers))) + 1).tolist(), len(rows)]
        for start, stop in pairwise([0, *stops]):
            if follows_clock and rows.times is not None:
                yield from self.advance(float(rows.times[start:stop].max()), closes)
            part = rows if stop - start == len(rows) else rows[start:stop]
            yield from self._append(part, arrival.keys, windows[start:stop], numbers[start:stop], closes)
        self._store.free_unused_items()

    def advance(self, clock: float, closes: bool) -> Iterator[Snapshot]:
        if self._settings.batch_seconds and (self.clock is None or clock > self.clock):
            self.clock = clock
            yield from self._store.move_to(int(self._batch_of(np.array([clock]))[0]), closes)

    def _append(
        self, rows: Rows, keys: list[Key], windows: Ints, numbers: Ints, closes: bool
    ) -> Iterator[Snapshot]:
        for window, number, batch_rows in _groups(rows, windows, numbers, bool(self._settings.batch_size)):
            self._store.append(keys[window], number, batch_rows)
            if closes and self._newest_place(keys[window])[1] == self._settings.batch_size:
                yield self._store.snapshot(keys[window])

    def _newest_place(self, key: Key) -> tuple[int, int]:
        window = self._store.windows.get(key)
        return (0, 0) if window is None else (window.newest, len(window.batches.get(window.newest, ())))

    def _batch_of(self, times: Floats) -> Ints:
        """Whole microseconds keep a time that is on a boundary, such as 0.3 by 0.1, in the later batch."""
        length = round((self._settings.batch_seconds or 1) * 1e6)
        return np.rint(np.clip(times, -4e12, 4e12) * 1e6).astype(np.int64) // min(length, 1 << 62)

    def _past_key_limit(self, keys: list[Key], refused: list[Refusal]) -> list[Refusal]:
        held, most = self._store.windows, self._settings.max_keys
        if len(held) + len(keys) <= most:
            return []
        skipped = {refusal.position for refusal in refused}
        fresh = dict.fromkeys(key for row, key in enumerate(keys) if key not in held and row not in skipped)
        excess = set(list(fresh)[max(0, most - len(held)) :])
        message = f"its key is new, and there are already {most:,} windows (max_keys)"
        return [Refusal(row, "keys", message) for row, key in enumerate(keys) if key in excess]


def late_refusals(rows: Rows, numbers: Ints) -> list[Refusal]:
    late = np.flatnonzero(numbers == LATE)
    if rows.times is None:
        return []
    return [
        Refusal(row, "late", f"its time, {_written(time)}, is in a batch that has left the window")
        for row, time in zip(late.tolist(), rows.times[late].tolist(), strict=True)
    ]


def count_duplicates(numbers: Ints) -> int:
    return int(np.count_nonzero(numbers == DUPLICATE))


def _written(time: float) -> str:
    return (
        datetime.fromtimestamp(time, UTC).isoformat()
        if 0 <= time < 2e11 and math.isfinite(time)
        else str(time)
    )


def _times_of(transactions: Transactions) -> Floats | None:
    times, received = transactions.times, transactions.received
    if times is None or received is None:
        return received if times is None else times
    return np.where(np.isnan(times), received, times)


def _groups(rows: Rows, windows: Ints, numbers: Ints, by_count: bool) -> Iterator[tuple[int, int, Rows]]:
    """The rows of each window and batch, in the order in which the batches fill or, by time, start."""
    if len(rows) == 1:
        yield int(windows[0]) if len(windows) else 0, int(numbers[0]), rows
        return
    order: Array = np.arange(len(rows))
    windows = windows if len(windows) else np.zeros(len(rows), np.int64)
    if windows.any() or (numbers[1:] < numbers[:-1]).any():
        order = np.lexsort((numbers, windows))
        rows, windows, numbers = rows[order], windows[order], numbers[order]
    is_last: Bools = np.append((windows[1:] != windows[:-1]) | (numbers[1:] != numbers[:-1]), True)
    lasts = np.flatnonzero(is_last)
    firsts = np.append(0, lasts[:-1] + 1)
    groups = np.stack([windows[lasts], numbers[lasts], firsts, lasts + 1], axis=1)
    for window, number, start, stop in groups[np.argsort(order[lasts if by_count else firsts])].tolist():
        yield window, number, rows[start:stop]
