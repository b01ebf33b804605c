"""Single transactions that wait to go in together, since arrays of one row cost more than their work.

Only one that is plainly good waits. Any other goes in at once, so that an error comes from its own call.
"""

import math
from typing import Any

from tidemine.events.objects import checked_event, in_columns
from tidemine.limits import MAX_LINES
from tidemine.model.transactions import Transactions
from tidemine.settings import Settings
from tidemine.windows.merging import LARGEST_QUANTITY
from tidemine.windows.price_list import PriceList
from tidemine.windows.utilities import LARGEST_UTILITY

_MOST = 1000


class Pending:
    """The transactions that `Miner.add` has checked and not yet put in."""

    def __init__(self, settings: Settings, price_list: PriceList) -> None:
        self._settings, self._price_list = settings, price_list
        self._events: list[Any] = []
        self._times: list[float] = []

    def __len__(self) -> int:
        return len(self._events)

    def keep(self, transaction: Any, keys: int) -> Transactions | None:
        """Gives the transaction back, in columns, if it cannot wait. `keys` counts the windows held."""
        event, time = checked_event(transaction)
        if not self._can_wait(event, time, keys):
            return in_columns([event], [time])
        self._events.append(event)
        self._times.append(time)
        return None

    def take(self) -> Transactions:
        events, times, self._events, self._times = self._events, self._times, [], []
        return in_columns(events, times)

    def _can_wait(self, event: Any, time: float, keys: int) -> bool:
        settings, waiting = self._settings, len(self._events)
        if waiting >= _MOST or (settings.per_key and keys + waiting >= settings.max_keys):
            return False
        if settings.batch_seconds and math.isnan(time):
            return False
        return settings.measure.multiplies or sum(map(self._size, event.items)) < LARGEST_UTILITY / 2

    def _size(self, line: Any) -> float:
        """At least the line's utility without its sign, whichever price counts; infinite if in doubt."""
        is_bare = isinstance(line, str | int)
        listings = self._price_list.listings(str(line if is_bare else line.item))
        _, price, cost = listings[0] if len(listings) == 1 else (0, math.nan, math.nan)
        quantity = 1.0 if is_bare or line.quantity is None else max(1.0, abs(line.quantity))
        size = _largest(price) if is_bare else _largest(price, line.amount, line.price)
        if self._settings.utility == "profit":
            size += _largest(cost, None if is_bare else line.cost)
        return quantity * size if quantity <= LARGEST_QUANTITY / MAX_LINES else math.inf


def _largest(*numbers: float | None) -> float:
    """Of those that are given, without their signs."""
    largest = -1.0
    for number in numbers:
        if number is not None and abs(number) > largest:  # NaN never is.
            largest = abs(number)
    return math.inf if largest < 0 else largest
