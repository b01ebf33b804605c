"""From transactions as written to the rows that a miner holds: exclude, price and merge their lines."""

import numpy as np

from tidemine.common.arrays import Bools, Floats
from tidemine.errors import Rejection, option
from tidemine.model.live_catalogue import LiveCatalogue
from tidemine.model.rows import Rows, narrowed
from tidemine.model.transactions import Transactions
from tidemine.settings import Settings
from tidemine.windows.merging import LARGEST_QUANTITY, merge_lines
from tidemine.windows.price_list import PriceList
from tidemine.windows.utilities import LARGEST_UTILITY, NO_COST, NO_PRICE, TOO_MANY, Lines, utilities_of

_NONE = np.empty(0)


class Pricing:
    """Makes the rows of one miner."""

    def __init__(self, settings: Settings, catalogue: LiveCatalogue) -> None:
        self._settings = settings
        self.price_list = PriceList(settings, catalogue)
        self._items: list[str] = []
        self._excluded = np.empty(0, np.bool_)

    def rows_of(self, transactions: Transactions) -> tuple[Rows, list[Rejection]]:
        """A row for each transaction, in the transactions' own codes. Ignore the rows of rejected ones."""
        items, times, excluded = (
            transactions.items,
            _times_of(transactions),
            self._excluded_among(transactions.items),
        )
        stated = (getattr(transactions, name) for name in Lines._fields)
        lines = Lines._make(_NONE if column is None else column for column in stated)
        measure, faults = self._settings.measure, np.zeros(len(transactions), np.uint8)
        utilities, rejections = np.empty(0, np.int64), []
        if not measure.multiplies:
            listed = self.price_list.look_up(transactions, times)
            utilities = utilities_of(lines, listed, excluded, faults)
            self.price_list.note_use(listed)
            for row in faults.nonzero()[0].tolist():
                rejections.append(_unpriced(row, faults[row], items[utilities[lines.offsets[row]]]))
        offsets, codes, probabilities, quantities, visits = merge_lines(
            lines, excluded, utilities, faults, measure.multiplies, measure.has_ranges
        )
        if measure.has_ranges:
            message = f"an item's quantity passes the limit of {LARGEST_QUANTITY:g}"
            too_many = np.flatnonzero(faults == TOO_MANY).tolist()
            rejections += [Rejection(row, "limit", message) for row in too_many]
        rows = Rows(
            items,
            offsets,
            codes,
            measure.line_values(probabilities if measure.multiplies else utilities[: len(codes)]),
            narrowed(quantities) if measure.has_ranges else None,
            visits if measure.multiplies else None,
            times,
        )
        return rows, rejections

    def _excluded_among(self, items: list[str]) -> Bools:
        """Slices of one file share their items, so the last answer is kept."""
        if items is not self._items or len(items) != len(self._excluded):
            self._items, self._excluded = items, np.zeros(len(items), np.bool_)
            if self._settings.exclude_items:
                self._excluded[:] = list(map(set(self._settings.exclude_items).__contains__, items))
        return self._excluded


def _times_of(transactions: Transactions) -> Floats | None:
    times, received = transactions.times, transactions.received
    if times is None or received is None:
        return received if times is None else times
    return np.where(np.isnan(times), received, times)


def _unpriced(row: int, fault: int, item: str) -> Rejection:
    if fault == NO_PRICE:
        advice = (
            "give its line a price or amount, list it in " + option("prices") + " or " + option("catalogue")
        )
        return Rejection(
            row, "no_price", f"item {item!r} has no price: " + advice + ", or set " + option("default_price")
        )
    if fault == NO_COST:
        advice = "give its line a cost, or list one in " + option("catalogue")
        return Rejection(row, "no_cost", f"item {item!r} has no cost, which profit needs: " + advice)
    return Rejection(row, "limit", f"its lines' utilities pass the limit of {LARGEST_UTILITY:g} in all")
