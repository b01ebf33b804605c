"""A miner's windows, one for each key, and what they share: the clock's batch and the item codes."""

from collections.abc import Iterable, Iterator

from tidemine.settings import Settings
from tidemine.snapshot import Snapshot
from tidemine.windows.admission import KnownEvents
from tidemine.windows.batch import Batch
from tidemine.windows.rows import Rows, Vocabulary
from tidemine.windows.window import NO_BATCH, Window

Key = str | None
_FEW_ITEMS = 4096


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.windows: dict[Key, Window] = {}
        self.vocabulary = Vocabulary()
        self.known = KnownEvents()
        self.changed: set[Key] = set()
        self.newest = NO_BATCH
        """With batches by time, the one that holds the clock."""
        self.transactions = self.nbytes = 0
        self._review_items_at = _FEW_ITEMS

    def batches(self) -> Iterator[Batch]:
        for window in self.windows.values():
            yield from window.batches.values()

    def snapshot(self, key: Key) -> Snapshot:
        window = self.windows.get(key) or Window(self.settings, self.newest)
        return window.snapshot(self.settings, key)

    def append(self, key: Key, number: int, rows: Rows) -> None:
        """Add rows to a batch. Where batches go by count, that batch becomes the newest."""
        window = self.windows.get(key)
        if window is None:
            window = self.windows[key] = Window(self.settings, self.newest)
        self._count(window, -1)
        if self.settings.batch_size and number > window.newest:
            window.move_to(number)
        window.append(number, rows)
        self._count(window, 1)
        self.changed.add(key)

    def move_to(self, newest: int, closes: bool) -> Iterator[Snapshot]:
        """Move every window on to the clock's batch. If `closes`, yield it as each of its batches ends."""
        if newest <= self.newest:
            return
        self.newest = newest
        for key, window in list(self.windows.items()):
            if closes and window.newest in window.batches:
                yield self.snapshot(key)
            for number in window.waiting_before(newest) if closes else ():
                self._move(key, window, number)
                yield self.snapshot(key)
            self._move(key, window, newest)

    def restore(self, key: Key, batches: Iterable[Batch], newest: int, rise: int) -> None:
        if key in self.windows:
            self._count(self.windows[key], -1)
        window = self.windows[key] = Window(self.settings, newest)
        for batch in sorted(batches, key=lambda batch: batch.number):
            window.append(batch.number, self.vocabulary.adopt(batch.rows()))
        window.rise = rise
        self._count(window, 1)
        self._move(key, window, newest)
        if self.settings.batch_seconds:
            self.newest = max(self.newest, newest)
        self.known.forget()

    def free_unused_items(self) -> None:
        """Drop the names that no batch uses, once enough new ones have come to pay for the work."""
        if len(self.vocabulary.items) < self._review_items_at:
            return
        if self.settings.span:
            self.vocabulary = Vocabulary()
            for window in self.windows.values():
                self._count(window, -1)
                window.recode(self.vocabulary)
                self._count(window, 1)
        self._review_items_at = 2 * len(self.vocabulary.items) + max(_FEW_ITEMS, self.transactions // 8)

    def _move(self, key: Key, window: Window, newest: int) -> None:
        version = window.version
        self._count(window, -1)
        window.move_to(newest)
        self._count(window, 1)
        if window.version != version or self.settings.decay < 1:
            self.changed.add(key)
        if not window.batches:
            del self.windows[key]

    def _count(self, window: Window, sign: int) -> None:
        self.transactions += sign * window.transactions
        self.nbytes += sign * window.nbytes
