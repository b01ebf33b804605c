"""The price and cost of a line that states none: from the price table, the catalogue or the default."""

import math
from itertools import chain, filterfalse
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Bools, Codes, Floats, Ints, offsets_of
from tidemine.common.compiled import kernel
from tidemine.model.live_catalogue import Listing, LiveCatalogue
from tidemine.model.transactions import Transactions
from tidemine.settings import Settings

_NONE = np.empty(0)
_MOST_REMEMBERED = 100_000


class Listed(NamedTuple):
    """Listed prices and costs, NaN for none. An item has several if they have changed over time."""

    of_lines: Codes
    """For each line, its place in the others."""
    prices: Floats
    costs: Floats
    """Empty unless utility is profit."""
    is_used: Bools
    """Filled in as lines take their prices from here."""


class PriceList:
    """Looks up one miner's listed prices and costs."""

    def __init__(self, settings: Settings, catalogue: LiveCatalogue) -> None:
        self._settings, self._catalogue, self._table = settings, catalogue, settings.prices or {}
        self._default = math.nan if settings.default_price is None else settings.default_price
        self._items: list[str] = []
        self._version = -1
        self._remembered: dict[str, tuple[float, ...]] = {}
        """The listings of items that were looked up since the catalogue last changed, end to end."""
        self._starts, self._columns = np.zeros(1, np.int64), np.empty((3, 0))
        self.has_used_table = False

    @property
    def is_empty(self) -> bool:
        """Whether every item has the same listing, the default."""
        return not self._table and self._catalogue.is_empty

    def listings(self, item: str) -> list[Listing]:
        """The item's prices and costs, oldest first."""
        price = self._table.get(item)
        if self._catalogue.is_empty:
            return [Listing(-math.inf, self._default if price is None else price, math.nan)]
        return [
            Listing(since, (self._default if math.isnan(own) else own) if price is None else price, cost)
            for since, own, cost in self._catalogue.listings(item)
        ]

    def look_up(self, transactions: Transactions, times: Floats | None) -> Listed:
        """As of each transaction's time; the latest for one that has none."""
        items, codes = transactions.items, transactions.codes
        # Slices of one file share their items, so the last lookup is kept.
        if (
            items is not self._items
            or len(items) >= len(self._starts)
            or self._version != self._catalogue.version
        ):
            if self._version != self._catalogue.version or len(self._remembered) > _MOST_REMEMBERED:
                self._remembered = {}
            self._items, self._version = items, self._catalogue.version
            self._starts, self._columns = self._listings_of(items)
        since, prices, costs = self._columns
        if len(since) > len(items):
            codes = _in_force(
                transactions.offsets, codes, _NONE if times is None else times, self._starts, since
            )
        return Listed(
            codes,
            prices,
            costs if self._settings.utility == "profit" else _NONE,
            np.zeros(len(prices), np.bool_),
        )

    def note_use(self, listed: Listed) -> None:
        """Takes the last lookup, once its lines are priced."""
        if self._table and not self.has_used_table:
            codes = np.searchsorted(self._starts, np.flatnonzero(listed.is_used), "right") - 1
            self.has_used_table = any(self._items[code] in self._table for code in codes.tolist())

    def _listings_of(self, items: list[str]) -> tuple[Ints, Floats]:
        """Where each item's listings start, and the columns of them all."""
        if self._catalogue.is_empty:  # The usual case needs no object for each item.
            columns = np.full((3, len(items)), self._default)
            columns[2] = np.nan
            if self._table:
                columns[1] = [self._table.get(item, self._default) for item in items]
            return np.arange(len(items) + 1), columns
        remembered = self._remembered
        for item in filterfalse(remembered.__contains__, items):
            remembered[item] = tuple(chain.from_iterable(self.listings(item)))
        listings = list(map(remembered.__getitem__, items))
        numbers = np.fromiter(chain.from_iterable(listings), np.float64)
        return offsets_of(np.fromiter(map(len, listings), np.int64) // 3), numbers.reshape(-1, 3).T.copy()


@kernel
def _in_force(offsets: Ints, codes: Codes, times: Floats, starts: Ints, since: Floats) -> Codes:
    """For each line, its item's last listing that began by the line's time, or else the first."""
    places = np.empty_like(codes)
    for row in range(len(offsets) - 1):
        time = times[row] if len(times) and not np.isnan(times[row]) else np.inf
        for line in range(offsets[row], offsets[row + 1]):
            first, stop = starts[codes[line]], starts[codes[line] + 1]
            while stop - first > 1:
                middle = (first + stop) // 2
                first, stop = (middle, stop) if since[middle] <= time else (first, middle)
            places[line] = first
    return places
