"""Single transactions that wait to go in together, since arrays of one row cost more than their work.

Only one that is plainly good waits. Any other goes in at once, so that an error comes from its own call.
"""

import math
from typing import Any

from tidemine.events.objects import checked_event, in_columns
from tidemine.events.packed import PackedEvent
from tidemine.limits import MAX_LINES
from tidemine.model.transactions import Transactions
from tidemine.settings import Settings
from tidemine.windows.merging import LARGEST_QUANTITY
from tidemine.windows.price_list import PriceList
from tidemine.windows.utilities import LARGEST_UTILITY

_MOST_WAITING = 1000


class Pending:
    """The transactions that `Miner.add` has checked and not yet put in."""

    def __init__(self, settings: Settings, price_list: PriceList) -> None:
        self._settings, self._price_list = settings, price_list
        self._events: list[PackedEvent] = []
        self._times: list[float] = []

    def __len__(self) -> int:
        return len(self._events)

    def keep(self, transaction: Any, keys: int) -> Transactions | None:
        """Gives the transaction back, in columns, if it cannot wait. `keys` counts the windows held."""
        event, time, lines = checked_event(transaction)
        if not self._can_wait(lines, time, keys):
            return in_columns([event], [time])
        self._events.append(event)
        self._times.append(time)
        return None

    def take(self) -> Transactions:
        events, times, self._events, self._times = self._events, self._times, [], []
        return in_columns(events, times)

    def _can_wait(self, lines: list[Any], time: float, keys: int) -> bool:
        settings, waiting = self._settings, len(self._events)
        if waiting >= _MOST_WAITING or (settings.per_key and keys + waiting >= settings.max_keys):
            return False
        if settings.batch_seconds and math.isnan(time):
            return False
        return settings.measure.multiplies or self._size(lines) < LARGEST_UTILITY / 2

    def _size(self, lines: list[Any]) -> float:
        """An upper bound on the lines' absolute utilities, whichever price applies; infinite if unknown."""
        is_profit, size = self._settings.utility == "profit", 0.0
        common = self._listed("") if self._price_list.is_empty else None
        for line in lines:
            if isinstance(line, (str, int)):
                price, cost = common or self._listed(line)
                size += _largest(price) + (_largest(cost) if is_profit else 0)
                continue
            price, cost = common or self._listed(line.item)
            quantity = abs(line.quantity or 1.0)
            if quantity > LARGEST_QUANTITY / MAX_LINES:
                return math.inf
            each = _largest(price, line.amount, line.price) + (_largest(cost, line.cost) if is_profit else 0)
            size += each * quantity if quantity > 1 else each
        return size

    def _listed(self, item: str | int) -> tuple[float, float]:
        """Its price and cost; NaN where it has none, or they have changed over time."""
        listings = self._price_list.listings(str(item))
        return listings[0][1:] if len(listings) == 1 else (math.nan, math.nan)


def _largest(listed: float, first: float | None = None, second: float | None = None) -> float:
    """The largest absolute value among those that are given; infinite if none is."""
    largest = -1.0 if math.isnan(listed) else abs(listed)
    if first is not None and abs(first) > largest:
        largest = abs(first)
    if second is not None and abs(second) > largest:
        largest = abs(second)
    return math.inf if largest < 0 else largest
