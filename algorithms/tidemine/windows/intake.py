"""The way of arriving transactions into a store: price them, number them, and place them in batches.

They go in by steps, each of which leaves the store whole. Anything may happen between two steps.
"""

from itertools import pairwise

import numpy as np

from tidemine.common.arrays import Bools, Ints
from tidemine.common.interning import intern
from tidemine.errors import Rejection
from tidemine.model.rows import Rows
from tidemine.model.transactions import VOID, Transactions
from tidemine.windows.arrival import Arrival, needs_target
from tidemine.windows.data import WindowData
from tidemine.windows.fingerprints import hashes_of, rule_of
from tidemine.windows.grouping import parts_of
from tidemine.windows.known_events import DUPLICATE, LATE, REVISION, UNMATCHED
from tidemine.windows.numbering import batch_numbers, number_by_count, number_by_time
from tidemine.windows.pricing import Pricing
from tidemine.windows.store import ENDLESS_SPAN, Key, Store

_NONE = np.empty(0, np.int64)


class Intake:
    """Takes transactions into one store, and keeps the watermark that ends its batches by time."""

    def __init__(self, store: Store) -> None:
        self._store, self._settings = store, store.settings
        self.pricing = Pricing(store.settings, store.catalogue)
        self._span = store.settings.span or ENDLESS_SPAN
        self._last_places: Ints = _NONE
        self.watermark: float | None = None
        self.late = self.duplicates = self.revised = self.unmatched = 0

    def prepare(self, transactions: Transactions) -> Arrival:
        """Price and hash the transactions, and find those to reject. This changes no window."""
        rows, rejections = self.pricing.rows_of(transactions)
        rows.fingerprints, rows.id_hashes, rows.handles = hashes_of(
            transactions, self._settings.utility == "profit"
        )
        actions, takes_place = transactions.actions, np.ones(len(rows), np.bool_)
        if actions is not None:
            rejections = [rejection for rejection in rejections if actions[rejection.position] != VOID]
            takes_place = ~needs_target(actions)
        if self._settings.batch_seconds:
            rows.times = np.full(len(rows), np.nan) if rows.times is None else rows.times
            untimed = np.flatnonzero(takes_place & ~np.isfinite(rows.times))
            message = "it has no time, which batch_seconds needs"
            rejections += [Rejection(row, "no_time", message) for row in untimed.tolist()]
        keys: list[Key] = [None]
        windows = _NONE
        if self._settings.per_key and transactions.keys is not None:
            listed = transactions.keys.tolist()
            keys, codes = intern(listed)
            windows = codes.astype(np.int64)
            rejections += self._past_key_limit(listed, takes_place, rejections)
        first_of_each = {rejection.position: rejection for rejection in reversed(rejections)}
        arrival = Arrival(rows, actions, rule_of(transactions), keys, windows, sorted(first_of_each.values()))
        if self._settings.batch_seconds and arrival.rows.times is not None:
            arrival.numbers = batch_numbers(
                self._settings, np.where(np.isnan(arrival.rows.times), 0, arrival.rows.times)
            )
        return arrival

    def step(self, arrival: Arrival, moves_watermark: bool, closes: bool) -> list[WindowData]:
        """Place the next rows. If `closes`, stop where a batch ends, and give the windows as of then."""
        start, arrival.done = arrival.done, len(arrival.numbers)  # An interrupted step is never repeated.
        known, has_ids = self._store.known, bool(len(arrival.events.handles))
        if has_ids:
            self._store.make_room_for_events(arrival.done - start, arrival.rule, arrival.needs_ids)
        room = known.room
        known.forget()  # An interrupt would leave it with events that no batch holds, so it is then rebuilt.
        if self._settings.batch_size:
            stop, closed = self._step_by_count(arrival, start, closes)
        else:
            stop, closed = self._step_by_time(arrival, start, moves_watermark, closes)
        known.room, arrival.done = room - (stop - start if has_ids else 0), stop
        if arrival.is_done:
            self._store.free_unused_items()
        return closed

    def advance(self, watermark: float, closes: bool) -> list[WindowData]:
        if not self._settings.batch_seconds or (self.watermark is not None and watermark <= self.watermark):
            return []
        self.watermark = watermark
        return self._store.move_to(int(batch_numbers(self._settings, np.array([watermark]))[0]), closes)

    def _step_by_count(self, arrival: Arrival, start: int, closes: bool) -> tuple[int, list[WindowData]]:
        store, size = self._store, self._settings.batch_size or 0
        if not start or arrival.places is not self._last_places:  # Others have arrived since its last step.
            arrival.places = self._last_places = store.newest_places(arrival.keys)
        stop = start + number_by_count(
            arrival.numbers[start:],
            arrival.windows[start:],
            arrival.places,
            len(store.windows),
            arrival.events.since(start),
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
        self, arrival: Arrival, start: int, moves_watermark: bool, closes: bool
    ) -> tuple[int, list[WindowData]]:
        store, times = self._store, arrival.rows.times
        assert times is not None
        stop = start + number_by_time(
            arrival.numbers[start:],
            arrival.events.since(start),
            store.known.table,
            store.newest,
            self._span,
            moves_watermark,
        )
        placed = self._place(arrival, start, stop)
        if stop < len(times):  # This row starts a batch.
            return stop, self.advance(float(times[stop]), closes)
        if moves_watermark and placed.times is not None and len(placed):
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
        changes = _NONE
        if not (taken := numbers > LATE).all():
            changes = start + np.flatnonzero(numbers == REVISION)
            self.revised += len(changes)
            self.late += int(np.count_nonzero(numbers == LATE))
            self.duplicates += int(np.count_nonzero(numbers == DUPLICATE))
            self.unmatched += int(np.count_nonzero(numbers == UNMATCHED))
            rows, numbers, windows = rows[taken], numbers[taken], windows[taken] if len(windows) else windows
        # A rising threshold depends on whether a late row came before or after the next batch's first.
        keeps_order = self._settings.raises_threshold
        if len(rows):
            owners, parts = parts_of(rows, windows, numbers, like, copies, keeps_order)
            store.append(list(map(keys.__getitem__, owners)), parts)
        if len(changes):
            self._revise(arrival, changes)
        return rows

    def _revise(self, arrival: Arrival, changes: Ints) -> None:
        """Apply these revisions and voids. Of several for one place, the last stands."""
        windows = arrival.windows[changes] if len(arrival.windows) else np.zeros(len(changes), np.int64)
        targets = np.column_stack([windows, arrival.events.targets[changes]])
        targets, lasts = np.unique(targets[::-1], axis=0, return_index=True)
        windows, numbers, handles = targets.T
        rows = arrival.rows[changes[::-1][lasts]]
        for start, stop in pairwise([*np.unique(windows, return_index=True)[1].tolist(), len(windows)]):
            own = slice(start, stop)
            self._store.revise(arrival.keys[windows[start]], numbers[own], handles[own], rows[own])

    def _past_key_limit(
        self, keys: list[Key], takes_place: Bools, rejections: list[Rejection]
    ) -> list[Rejection]:
        held, most = self._store.windows, self._settings.max_keys
        if len(held) + len(keys) <= most:
            return []
        skipped = {rejection.position for rejection in rejections}.union(
            np.flatnonzero(~takes_place).tolist()
        )
        fresh = dict.fromkeys(key for row, key in enumerate(keys) if key not in held and row not in skipped)
        excess = set(list(fresh)[max(0, most - len(held)) :])
        message = f"its key is new, and there are already {most:,} windows (max_keys)"
        return [
            Rejection(row, "keys", message)
            for row, key in enumerate(keys)
            if key in excess and takes_place[row]
        ]
