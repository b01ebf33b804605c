"""One key's batches: which are held, which of them a search sees, and when they leave."""

from itertools import count

from tidemine.mining.slide import Slide
from tidemine.settings import Settings
from tidemine.snapshot import Snapshot
from tidemine.sum import ItemTotals, rises
from tidemine.windows.batch import Batch
from tidemine.windows.rows import Rows, Vocabulary

_versions = count(1)
NO_BATCH = -(1 << 62)


class Window:
    """Batches numbered above `newest` are ahead of the clock. They wait, unseen, until it gets there."""

    def __init__(self, settings: Settings, newest: int = NO_BATCH, rise: int = 0) -> None:
        self.batches: dict[int, Batch] = {}
        """In the order of their numbers."""
        self.newest = newest
        self.rise = rise
        self.transactions = self.nbytes = self.version = 0
        self._span = settings.span
        # A slice keeps alive all that arrived with it, which matters where some of that can leave first.
        self._copies = bool(self._span or settings.per_key)
        self._slide = Slide()
        self._started = NO_BATCH
        self._totals = ItemTotals() if rises(settings) else None

    def append(self, number: int, rows: Rows) -> None:
        in_order = number in self.batches or not self.batches or number > next(reversed(self.batches))
        held = self.batches.get(number) or Batch(number, ())
        self.batches[number] = held.extended(rows, self._copies)
        if not in_order:
            self.batches = dict(sorted(self.batches.items()))
        self.transactions += len(rows)
        self.nbytes += self.batches[number].nbytes - held.nbytes
        if number <= self.newest:
            self._show(number, rows)

    def move_to(self, newest: int) -> None:
        """Make a later batch the newest."""
        for number in self.waiting_before(newest + 1):
            self._show(number, self.batches[number].rows())
        self.newest = newest
        while self._span and self.batches and (oldest := next(iter(self.batches))) <= newest - self._span:
            batch = self.batches.pop(oldest)
            self.transactions -= len(batch)
            self.nbytes -= batch.nbytes
            self.version = next(_versions)

    def waiting_before(self, stop: int) -> list[int]:
        numbers = []
        for number in reversed(self.batches):
            if number <= self.newest:
                break
            if number < stop:
                numbers.append(number)
        return numbers[::-1]

    def snapshot(self, settings: Settings, key: str | None) -> Snapshot:
        batches = tuple(batch for number, batch in self.batches.items() if number <= self.newest)
        # With decay, a new batch changes the weights even if it is empty.
        version = (self.version, self.newest if settings.decay < 1 else 0) if batches else (0, 0)
        return Snapshot(settings, key, batches, self.newest, self.rise, version, self._slide)

    def recode(self, vocabulary: Vocabulary) -> None:
        for number, batch in self.batches.items():
            self.batches[number] = Batch(number, (vocabulary.adopt(batch.rows()),))
        self.nbytes = sum(batch.nbytes for batch in self.batches.values())

    def _show(self, number: int, rows: Rows) -> None:
        self.version = next(_versions)
        if self._totals is not None:
            if number > self._started:
                self.rise += self._totals.least_positive()
            self._totals.add(rows)
        self._started = max(self._started, number)
