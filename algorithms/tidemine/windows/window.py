"""One key's batches: which are held, which of them a search sees, and when they leave."""

from bisect import bisect_left, bisect_right
from itertools import count
from operator import attrgetter

from tidemine.model.batch import Batch
from tidemine.windows.data import WindowId
from tidemine.windows.ledger import Ledger
from tidemine.windows.rise import Rise

NO_BATCH = -(1 << 62)
_OVERHEAD_BYTES = 340
_versions = count(1)
_number = attrgetter("number")


class Window:
    """One key's batches. Those after the store's newest are ahead of the watermark: no search sees them."""

    __slots__ = ("_ledger", "_rise", "departure", "held", "id", "ordinal", "serial", "version")

    def __init__(self, ordinal: int, rises: bool, ledger: Ledger) -> None:
        self.ordinal = ordinal
        """With batches by count, where no window ever goes, its place among the store's."""
        self.id = WindowId()
        self.held: list[Batch] = []
        """In the order of their numbers."""
        self.serial = self.version = next(_versions)
        """`serial` orders windows by age, and `version` changes whenever what a search sees does."""
        self.departure = NO_BATCH
        """The batch at whose leaving the store will next look at this window."""
        self._rise = Rise() if rises else None
        self._ledger = ledger

    @property
    def own_bytes(self) -> int:
        """Without its batches."""
        return _OVERHEAD_BYTES + (self._rise.nbytes if self._rise else 0)

    @property
    def rise(self) -> int:
        return self._rise.amount if self._rise else 0

    @rise.setter
    def rise(self, amount: int) -> None:
        if self._rise:
            self._rise.amount = amount

    def append(self, part: Batch, is_seen: bool) -> None:
        """Add rows to the batch of their number."""
        held, rise, number = self.held, self._rise, part.number
        if rise and rise.started is not None and number < rise.started:
            part = part.delayed(rise.started - number)
        if not held or held[-1].number < number:
            held.append(batch := part)
        else:
            place = -1 if held[-1].number == number else bisect_left(held, number, key=_number)
            if (before := held[place]).number == number:
                batch = held[place] = before.extended(part)
                self._ledger.left.append(before)
            else:
                held.insert(place, batch := part)
        self._ledger.entered.append(batch)
        if is_seen:
            self.show(part)

    def replace(self, batches: list[Batch], newest: int) -> None:
        """Put revised batches in the places of those with their numbers."""
        seen = self.through(newest) if self._rise else []
        for batch in batches:
            place = bisect_left(self.held, batch.number, key=_number)
            self._ledger.left.append(self.held[place])
            self._ledger.entered.append(batch)
            self.held[place] = batch
            if batch.number <= newest:
                self.version = next(_versions)
        if rise := self._rise:
            self._ledger.nbytes -= rise.nbytes
            rise.revise(seen, self.held[: len(seen)])
            self._ledger.nbytes += rise.nbytes

    def show(self, part: Batch) -> None:
        """Note that searches see these rows from now on."""
        self.version = next(_versions)
        if rise := self._rise:
            self._ledger.nbytes -= rise.nbytes
            rise.see(part)
            self._ledger.nbytes += rise.nbytes

    def drop_through(self, number: int) -> None:
        """Let this batch and the older ones leave."""
        held, leaving = self.held, 0
        while leaving < len(held) and held[leaving].number <= number:
            leaving += 1
        if leaving:
            self._ledger.left += held[:leaving]
            del held[:leaving]
            self.version = next(_versions)

    def through(self, last: int) -> list[Batch]:
        return self.held[: bisect_right(self.held, last, key=_number)]

    def between(self, first: int, last: int) -> list[Batch]:
        held = self.held
        return held[bisect_left(held, first, key=_number) : bisect_right(held, last, key=_number)]

    def renew(self) -> None:
        """Take numbers from this process's counter, as a window that was unpickled must."""
        self.serial = self.version = next(_versions)
