"""One key's batches: which are held, which of them a search sees, and when they leave."""

from bisect import bisect_left, bisect_right
from itertools import count
from operator import attrgetter

from tidemine.model.batch import Batch
from tidemine.windows.data import WindowId
from tidemine.windows.rise import Rise

NO_BATCH = -(1 << 62)
_OVERHEAD_BYTES = 340
_versions = count(1)
_number = attrgetter("number")


class Window:
    """The store says which batch is the newest. Later ones are ahead of the clock, and wait unseen."""

    __slots__ = ("_bytes", "_rise", "departure", "held", "id", "serial", "transactions", "version")

    def __init__(self, rises: bool) -> None:
        self.id = WindowId()
        self.held: list[Batch] = []
        """In the order of their numbers."""
        self.transactions, self._bytes = 0, _OVERHEAD_BYTES
        self.serial = self.version = next(_versions)
        """`serial` orders windows by age, and `version` changes whenever what a search sees does."""
        self.departure = NO_BATCH
        """The batch at whose leaving the store will next look at this window."""
        self._rise = Rise() if rises else None

    @property
    def batches(self) -> dict[int, Batch]:
        return {batch.number: batch for batch in self.held}

    @property
    def nbytes(self) -> int:
        return self._bytes + (self._rise.nbytes if self._rise else 0)

    @property
    def rise(self) -> int:
        return self._rise.amount if self._rise else 0

    @rise.setter
    def rise(self, amount: int) -> None:
        if self._rise:
            self._rise.amount = amount

    def append(self, part: Batch, is_seen: bool) -> None:
        """Add rows to the batch of their number."""
        held, rise = self.held, self._rise
        if rise and rise.started is not None and part.number < rise.started:
            part = part.delayed(rise.started - part.number)
        place = len(held) - 1
        if not held or held[place].number != part.number:
            place = bisect_left(held, part.number, key=_number)
        if place < len(held) and (before := held[place]).number == part.number:
            after = held[place] = before.extended(part)
            self._bytes += after.nbytes - before.nbytes
        else:
            held.insert(place, part)
            self._bytes += part.nbytes
        self.transactions += len(part)
        if is_seen:
            self.show(part)

    def replace(self, batches: list[Batch], newest: int) -> None:
        """Put revised batches in the places of those with their numbers."""
        seen = self.through(newest) if self._rise else []
        for batch in batches:
            place = bisect_left(self.held, batch.number, key=_number)
            self.transactions += len(batch) - len(self.held[place])
            self._bytes += batch.nbytes - self.held[place].nbytes
            self.held[place] = batch
            if batch.number <= newest:
                self.version = next(_versions)
        if self._rise:
            self._rise.revise(seen, self.held[: len(seen)])

    def show(self, part: Batch) -> None:
        """Note that searches see these rows from now on."""
        self.version = next(_versions)
        if self._rise:
            self._rise.see(part)

    def drop_through(self, number: int) -> None:
        """Let this batch and the older ones leave."""
        if self.held and self.held[0].number <= number:
            leaving = self.through(number)
            del self.held[: len(leaving)]
            self.transactions -= sum(map(len, leaving))
            self._bytes -= sum([batch.nbytes for batch in leaving])
            self.version = next(_versions)

    def through(self, last: int) -> list[Batch]:
        return self.held[: bisect_right(self.held, last, key=_number)]

    def between(self, first: int, last: int) -> list[Batch]:
        held = self.held
        return held[bisect_left(held, first, key=_number) : bisect_right(held, last, key=_number)]

    def renew(self) -> None:
        """Take numbers from this process's counter, as a window that was unpickled must."""
        self.serial = self.version = next(_versions)
