"""A miner's windows, one for each key, and what they share: the watermark's batch and the item codes."""

import sys
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from itertools import chain, pairwise
from typing import Any

import numpy as np

from tidemine.common.arrays import Ints
from tidemine.model.batch import Batch, pieces_of
from tidemine.model.live_catalogue import LiveCatalogue
from tidemine.model.revising import revised
from tidemine.model.rows import Rows, Vocabulary
from tidemine.settings import Settings
from tidemine.windows.data import WindowData
from tidemine.windows.known_events import KnownEvents
from tidemine.windows.ledger import Ledger
from tidemine.windows.window import NO_BATCH, Window

Key = str | None
ENDLESS_SPAN = 1 << 61
_FEW_ITEMS = 4096
_DEPARTURE_BYTES = 72
_NO_BATCH_YET = Batch(0)


class Store:
    """Holds the windows. With `notes_changes`, it lists the keys that `take_changed` is to give."""

    def __init__(self, settings: Settings, catalogue: LiveCatalogue, notes_changes: bool) -> None:
        self.settings, self.catalogue = settings, catalogue
        self.windows: dict[Key, Window] = {}
        self.vocabulary = Vocabulary()
        self.known = KnownEvents(has_owners=settings.per_key and bool(settings.batch_size))
        self.newest = NO_BATCH
        """With batches by time, the one that holds the watermark."""
        self._ledger = Ledger()
        self._span, self._by_count, self._rises = (
            settings.span,
            bool(settings.batch_size),
            settings.raises_threshold,
        )
        self._changed: set[Key] | None = set() if notes_changes else None
        self._all_changed = False
        self._like = Rows.concat([])
        self._review_items_at = _FEW_ITEMS
        # So that a new batch by time costs nothing for the windows that it does not touch.
        self._open: set[Key] = set()
        """The windows that hold the watermark's batch or a later one."""
        self._departures: list[tuple[int, int, Key]] = []
        """A heap with each window's oldest batch, and its serial to break ties."""

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_departures": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        for key, window in self.windows.items():
            window.renew()
            self._plan_departure(key, window)

    @property
    def transactions(self) -> int:
        return self._ledger.settled().transactions

    @property
    def nbytes(self) -> int:
        tables = sys.getsizeof(self.windows) + sys.getsizeof(self._open) + self.known.nbytes
        departures = _DEPARTURE_BYTES * len(self._departures)
        return self._ledger.settled().nbytes + self.vocabulary.nbytes + tables + departures

    def batches(self) -> list[Batch]:
        return list(chain.from_iterable([window.held for window in self.windows.values()]))

    def newest_places(self, keys: Iterable[Key]) -> Ints:
        """For batches by count: each window's newest batch, its count of places, and its ordinal or -1."""
        windows = list(map(self.windows.get, keys))
        newest = [window.held[-1] if window else _NO_BATCH_YET for window in windows]
        ordinals = [window.ordinal if window else -1 for window in windows]
        return np.column_stack([[b.number for b in newest], [b.places for b in newest], ordinals])

    def make_room_for_events(self, arriving: int, rule: int, needs_ids: bool) -> None:
        known, windows = self.known, self.windows.values()
        is_full = arriving > known.room
        # Only a rebuild finds out that the events of an earlier rule have all left.
        if not known.suits(rule, needs_ids) or (is_full and known.table.has_fingerprints):
            known.rebuild([window.held for window in windows], arriving, rule, needs_ids)
        elif is_full:
            newest = [window.held[-1].number for window in windows] if self._by_count else []
            known.resize(np.array(newest or [self.newest]) - (self._span or ENDLESS_SPAN), arriving)

    def newest_place(self, key: Key) -> tuple[int, int]:
        """A window's newest batch, and how many of its places are taken."""
        if self._by_count:
            return tuple(self.newest_places([key])[0, :2].tolist())
        window = self.windows.get(key)
        batches = window.between(self.newest, self.newest) if window else []
        return self.newest, sum(batch.places for batch in batches)

    def snapshot(self, key: Key, newest: int | None = None) -> WindowData:
        window = self.windows.get(key)
        if newest is None:
            newest = window.held[-1].number if window and self._by_count else self.newest
        catalogue = self.catalogue.current
        labels = {} if catalogue is None else catalogue.labels
        if window is None or not (batches := tuple(window.through(newest))):
            return WindowData(self.settings, key, (), newest, labels=labels, catalogue=catalogue)
        # With decay, a new batch changes the weights even if it is empty.
        version = (window.version, newest if self.settings.decay < 1 else 0)
        return WindowData(
            self.settings, key, batches, newest, window.rise, version, window.id, labels, catalogue
        )

    def take_changed(self) -> set[Key]:
        assert self._changed is not None
        changed = self._changed.union(self.windows) if self._all_changed else self._changed
        self._changed, self._all_changed = set(), False
        return changed

    def adopt(self, rows: Rows) -> tuple[Rows, Rows]:
        """The rows in the store's codes, and the rows of no length that unpack such rows."""
        if rows.items is not self.vocabulary.items:
            rows = self.vocabulary.adopt(rows)
        if self._like.items is not rows.items:
            self._like = rows[:0].copy()
        return rows, self._like

    def append(self, keys: Sequence[Key], parts: Iterable[Batch]) -> None:
        """Add each part to its key's batch of that number. Where batches go by count, that is the newest."""
        windows, span = self.windows, self._span
        self._note_changes(keys)
        for key, part in zip(keys, parts, strict=True):
            window, number = windows.get(key) or self._new_window(key), part.number
            if self._by_count:
                window.append(part, True)
                if span and window.held[0].number <= number - span:
                    window.drop_through(number - span)
                continue
            is_oldest = not window.held or number < window.held[0].number
            window.append(part, number <= self.newest)
            if is_oldest:
                self._plan_departure(key, window)
            if number >= self.newest:
                self._open.add(key)
        self._ledger.settled()

    def _new_window(self, key: Key) -> Window:
        window = self.windows[key] = Window(len(self.windows), self._rises, self._ledger)
        self._ledger.nbytes += sys.getsizeof(key) + window.own_bytes
        return window

    def revise(self, key: Key, numbers: Ints, handles: Ints, rows: Rows) -> None:
        """Put rows in the places with these batch numbers and handles. Both ascend, and no place repeats."""
        window, batches = self.windows[key], []
        starts = np.unique(numbers, return_index=True)[1].tolist()
        for start, stop in pairwise([*starts, len(numbers)]):
            for batch in window.between(numbers[start], numbers[start]):  # It may have left since.
                batches.append(revised(batch, handles[start:stop], rows[start:stop], self._like))
        window.replace(batches, self.newest_place(key)[0])
        self._note_changes([key])
        self._ledger.settled()

    def move_to(self, newest: int, closes: bool) -> list[WindowData]:
        """Make a later batch by time the newest. If `closes`, give the windows as their batches end."""
        before, closed = self.newest, list[WindowData]()
        if newest <= before:
            return closed
        self.newest = newest
        self._all_changed |= self.settings.decay < 1
        for key in sorted(self._open, key=lambda key: self.windows[key].serial):
            window = self.windows[key]
            version = window.version
            for batch in window.between(before, newest):
                if batch.number > before:
                    window.show(batch)
                if closes and batch.number < newest:
                    window.drop_through(batch.number - self._span if self._span else NO_BATCH)
                    closed.append(self.snapshot(key, batch.number))
            if window.held[-1].number < newest:
                self._open.remove(key)
            if window.version != version:
                self._note_changes([key])
        self._drop_departed()
        return closed

    def restore(self, key: Key, parts: Sequence[Batch], rise: int) -> None:
        """Add a stored window's batches, which are in the store's codes."""
        self.append([key] * len(parts), parts)
        if key in self.windows:
            self.windows[key].rise = rise
        self._drop_departed()
        self.known.forget()

    def free_unused_items(self) -> None:
        """Drop the names that no batch uses, once enough new ones have come to pay for the work."""
        items = self.vocabulary.items
        if len(items) < self._review_items_at or not self._span:
            return
        is_used = np.zeros(len(items), np.bool_)
        for piece in pieces_of(self.batches()):
            is_used[piece.codes] = True
        if 4 * np.count_nonzero(is_used) < 3 * len(items):
            self.vocabulary, new_codes = Vocabulary(), np.cumsum(is_used, dtype=np.int32) - 1
            self.vocabulary.codes_of([items[code] for code in np.flatnonzero(is_used).tolist()])
            self._like = self._like.recoded(self.vocabulary.items, self._like.codes)
            for window in self.windows.values():
                window.held[:] = [batch.recoded(self._like, new_codes) for batch in window.held]
            self._all_changed = True  # So that whoever keeps the old batches lets them go.
        self._review_items_at = 2 * len(self.vocabulary.items) + max(_FEW_ITEMS, self.transactions // 8)

    def _plan_departure(self, key: Key, window: Window) -> None:
        if self._span and not self._by_count:
            window.departure = window.held[0].number
            heappush(self._departures, (window.departure, window.serial, key))

    def _drop_departed(self) -> None:
        last = self.newest - (self._span or 0)
        while self._departures and self._departures[0][0] <= last:
            number, serial, key = heappop(self._departures)
            window = self.windows.get(key)
            if window is None or (window.serial, window.departure) != (serial, number):
                continue  # A late event has made an older batch since.
            window.drop_through(last)
            self._note_changes([key])
            if window.held:
                self._plan_departure(key, window)
            else:
                self._ledger.nbytes -= sys.getsizeof(key) + self.windows.pop(key).own_bytes
        self._ledger.settled()

    def _note_changes(self, keys: Iterable[Key]) -> None:
        if self._changed is not None:
            self._changed.update(keys)
