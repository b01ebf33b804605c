"""From transactions as written to the rows that a miner holds: exclude, price and merge their lines."""

import math

import numpy as np

from tidemine.errors import Refusal, option
from tidemine.model.rows import Rows
from tidemine.model.transactions import Transactions
from tidemine.settings import Settings
from tidemine.windows.merging import LARGEST_QUANTITY, merge_lines
from tidemine.windows.utilities import LARGEST_UTILITY, NO_PRICE, TOO_MANY, Lines, utilities_of

_NONE = np.empty(0)


class Pricing:
    """Makes the rows of one miner."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._items: list[str] = []
        self._listed, self._excluded = _NONE, np.empty(0, np.bool_)

    def listed_price(self, item: str) -> float:
        """The price for a line that states none; NaN if there is none."""
        price = (self._settings.prices or {}).get(item, self._settings.default_price)
        return math.nan if price is None else price

    def rows_of(self, transactions: Transactions) -> tuple[Rows, list[Refusal]]:
        """A row for each transaction, in the transactions' own codes. A refused one is of no use."""
        self._look_up(transactions.items)
        stated = (getattr(transactions, name) for name in Lines._fields)
        lines = Lines(*[_NONE if column is None else column for column in stated])
        measure, faults = self._settings.measure, np.zeros(len(transactions), np.uint8)
        utilities, refusals = np.empty(0, np.int64), []
        if not measure.multiplies:
            utilities = utilities_of(lines, self._listed, self._excluded, faults)
            for row in faults.nonzero()[0].tolist():
                refusals.append(_unpriced(row, faults[row], self._items[utilities[lines.offsets[row]]]))
        offsets, codes, probabilities, quantities, visits = merge_lines(
            lines, self._excluded, utilities, faults, measure.multiplies, measure.has_ranges
        )
        if measure.has_ranges:
            message = f"an item's quantity passes the limit of {LARGEST_QUANTITY:g}"
            refusals += [
                Refusal(row, "limit", message) for row in np.flatnonzero(faults == TOO_MANY).tolist()
            ]
        rows = Rows(
            transactions.items,
            offsets,
            codes,
            measure.line_values(probabilities if measure.multiplies else utilities[: len(codes)]),
            quantities if measure.has_ranges else None,
            visits if measure.multiplies else None,
        )
        return rows, refusals

    def _look_up(self, items: list[str]) -> None:
        """Slices of one file share their items, so the last lookup is kept."""
        if items is self._items and len(items) == len(self._excluded):
            return
        settings, self._items = self._settings, items
        if settings.prices:
            self._listed = np.fromiter(map(self.listed_price, items), np.float64, len(items))
        else:
            self._listed = np.full(len(items), self.listed_price(""))
        self._excluded = np.zeros(len(items), np.bool_)
        if settings.exclude_items:
            self._excluded[:] = list(map(set(settings.exclude_items).__contains__, items))


def _unpriced(row: int, fault: int, item: str) -> Refusal:
    if fault != NO_PRICE:
        return Refusal(row, "limit", f"its lines' utilities pass the limit of {LARGEST_UTILITY:g} in all")
    advice = (
        "give its line a price or amount, list it in "
        + option("prices")
        + ", or set "
        + option("default_price")
    )
    return Refusal(row, "no_price", f"item {item!r} has no price: " + advice)
