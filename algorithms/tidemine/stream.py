"""A miner's windows, for a caller that keeps the watermark and stores the state itself."""

from collections.abc import Callable, Generator, Iterable, Mapping

import numpy as np

from tidemine.model.batch import Batch, rows_of
from tidemine.model.live_catalogue import LiveCatalogue
from tidemine.model.transactions import Transactions
from tidemine.settings import Settings
from tidemine.snapshot import Snapshot
from tidemine.windows.arrival import Admission, Arrival
from tidemine.windows.grouping import parts_of
from tidemine.windows.intake import Intake
from tidemine.windows.price_list import PriceList
from tidemine.windows.store import Key, Store
from tidemine.windows.window import Window

OnBatch = Callable[[Snapshot], object] | None


class Stream:
    """As `Miner`, but it rejects bad transactions and adds the rest. One thread at a time may use it."""

    def __init__(
        self, settings: Settings, catalogue: LiveCatalogue | None = None, notes_changes: bool = True
    ) -> None:
        """`catalogue` takes the place of the settings' own, for a caller that changes it."""
        self.settings, self.catalogue = settings, catalogue or LiveCatalogue(settings.catalogue)
        self._store = Store(settings, self.catalogue, notes_changes)
        self._intake = Intake(self._store)

    def offer(
        self, transactions: Transactions, on_batch: OnBatch = None, moves_watermark: bool = True
    ) -> Admission:
        """Add the transactions that can be used, and say why the others cannot.

        `on_batch` gets the window as each batch ends. If it raises, the transactions still all go in.
        With `moves_watermark=False` the caller keeps the watermark, and transactions ahead of its batch wait.
        """
        arrival = self.prepare(transactions)
        try:
            while on_batch and not arrival.is_done:
                for window in self._intake.step(arrival, moves_watermark, closes=True):
                    on_batch(Snapshot.of(window))
        finally:
            self.finish(arrival, moves_watermark)
        return arrival.admission()

    def prepare(self, transactions: Transactions) -> Arrival:
        """Price and check transactions, and change no window."""
        return self._intake.prepare(transactions)

    def finish(self, arrival: Arrival, moves_watermark: bool = True) -> None:
        """Add all that is left of some prepared transactions."""
        while not arrival.is_done:
            self._intake.step(arrival, moves_watermark, closes=False)

    def play(self, arrival: Arrival) -> Generator[Snapshot, None, None]:
        """Add prepared transactions, giving the window after each batch, the last even if it is not full."""
        try:
            while not arrival.is_done:
                yield from map(Snapshot.of, self._intake.step(arrival, moves_watermark=True, closes=True))
        finally:
            self.finish(arrival)
        admission = arrival.admission()
        for key in arrival.keys if admission.accepted or admission.revisions or admission.voids else ():
            if self._store.newest_place(key)[1] not in (0, self.settings.batch_size):
                yield self.snapshot(key)

    def advance(self, watermark: float, on_batch: OnBatch = None) -> None:
        """Move the watermark of batches by time on to these Unix seconds. It never goes back."""
        for window in self._intake.advance(watermark, closes=on_batch is not None):
            assert on_batch is not None
            on_batch(Snapshot.of(window))

    def rewind(self, watermark: float) -> None:
        """Put the watermark back. The batches after its own stay, and wait for it again."""
        held = [(key, window.held, window.rise) for key, window in self._store.windows.items()]
        self._store = Store(self.settings, self.catalogue, notes_changes=True)
        self._intake = Intake(self._store)
        self.advance(watermark)
        for key, batches, rise in held:
            self.restore(key, batches, self.newest, rise)

    def snapshot(self, key: Key = None) -> Snapshot:
        """A key that has no window has an empty one."""
        return Snapshot.of(self._store.snapshot(key))

    def restore(self, key: Key, batches: Iterable[Batch], newest: int, rise: int) -> None:
        """Put back a window that was stored. Voids may stand among the rows, in their places."""
        store = self._store
        batches = sorted((batch.with_voids() for batch in batches), key=lambda batch: batch.number)
        if self.settings.batch_seconds:
            store.move_to(newest, closes=False)
        if numbers := [batch.number for batch in batches if len(batch)]:
            rows, like = store.adopt(rows_of(batches))
            of_rows = np.repeat(numbers, list(filter(None, map(len, batches))))
            _, batches = parts_of(rows, np.empty(0, np.int64), of_rows, like, copies=True)
            if rows.voids().any():
                batches = [Batch.of_places(batch.number, batch.rows(), like) for batch in batches]
            store.restore(key, batches, rise)

    def take_changed(self) -> set[Key]:
        """The keys whose windows have changed or gone since the last call."""
        return self._store.take_changed()

    @property
    def price_list(self) -> PriceList:
        return self._intake.pricing.price_list

    @property
    def windows(self) -> Mapping[Key, Window]:
        return self._store.windows

    @property
    def watermark(self) -> float | None:
        return self._intake.watermark

    @property
    def newest(self) -> int:
        """With batches by time, the one that holds the watermark."""
        return self._store.newest

    @property
    def transactions(self) -> int:
        return self._store.transactions

    @property
    def nbytes(self) -> int:
        """All that the windows hold: rows, item names, keys, and the objects around them."""
        return self._store.nbytes

    @property
    def late(self) -> int:
        return self._intake.late

    @property
    def duplicates(self) -> int:
        return self._intake.duplicates

    @property
    def revised(self) -> int:
        return self._intake.revised

    @property
    def unmatched(self) -> int:
        return self._intake.unmatched
