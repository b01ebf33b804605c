"""From transactions as written to the rows that a miner holds: exclude, price and merge their lines."""

from decimal import ROUND_HALF_EVEN, Context, Decimal
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Bools, Bytes, Codes, Floats, Ints
from tidemine.common.compiled import kernel
from tidemine.errors import Refusal
from tidemine.model.rows import Rows
from tidemine.model.scale import UNITS
from tidemine.model.transactions import Transactions
from tidemine.settings import Settings

LARGEST_UTILITY = 1e11
"""For a transaction's lines together, without their signs. It also keeps out a scanned barcode."""
LARGEST_QUANTITY = 1e9
_QUANTITY_STEPS = 1e6
_FINE, _NO_PRICE, _TOO_LARGE, _TOO_MANY = range(4)
_EXACT = Context(prec=80, rounding=ROUND_HALF_EVEN)
_NONE = np.empty(0)


class _Lines(NamedTuple):
    """An empty column is one that no line states."""

    offsets: Ints
    codes: Codes
    quantities: Floats
    prices: Floats
    amounts: Floats
    probabilities: Floats


class Pricing:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._items: list[str] = []
        self._item_prices, self._excluded = _NONE, np.empty(0, np.bool_)

    def rows_of(self, transactions: Transactions) -> tuple[Rows, list[Refusal]]:
        """A row for each transaction, in the transactions' own codes. A refused one has no lines."""
        self._look_up(transactions.items)
        stated = (
            transactions.quantities,
            transactions.prices,
            transactions.amounts,
            transactions.probabilities,
        )
        lines = _Lines(transactions.offsets, transactions.codes, *[_NONE if c is None else c for c in stated])
        measure = self._settings.measure
        utilities = np.empty(0 if measure.multiplies else len(lines.codes), np.int64)
        faults = np.zeros(len(transactions), np.uint8)
        for line in _price(lines, self._item_prices, self._excluded, utilities, faults).tolist():
            utilities[line] = self._exact_utility(lines, line)
        wanted = measure.multiplies, measure.has_ranges
        offsets, codes, probabilities, quantities, visits = _merge(
            lines, self._excluded, utilities, faults, *wanted
        )
        rows = Rows(
            transactions.items,
            offsets,
            codes,
            measure.line_values(probabilities if measure.multiplies else utilities[: len(codes)]),
            quantities if measure.has_ranges else None,
            visits if measure.multiplies else None,
        )
        return rows, [self._refusal(lines, row, faults[row]) for row in faults.nonzero()[0].tolist()]

    def _look_up(self, items: list[str]) -> None:
        """Slices of one file share their items, so the last lookup is kept."""
        if items is self._items and len(items) == len(self._excluded):
            return
        settings, self._items = self._settings, items
        fallback = np.nan if settings.default_price is None else settings.default_price
        self._item_prices, self._excluded = np.full(len(items), fallback), np.zeros(len(items), np.bool_)
        if settings.prices:
            self._item_prices[:] = [settings.prices.get(item, fallback) for item in items]
        if settings.exclude_items:
            self._excluded[:] = list(map(set(settings.exclude_items).__contains__, items))

    def _exact_utility(self, lines: _Lines, line: int) -> int:
        factors = [lines.amounts[line] if len(lines.amounts) else np.nan]
        if np.isnan(factors[0]):
            price = lines.prices[line] if len(lines.prices) else np.nan
            factors = [self._item_prices[lines.codes[line]] if np.isnan(price) else price]
            factors += lines.quantities[line : line + 1].tolist()
        utility = Decimal(UNITS)
        for factor in factors:
            utility = _EXACT.multiply(utility, Decimal(repr(float(factor))))
        return int(_EXACT.to_integral_value(utility))

    def _refusal(self, lines: _Lines, row: int, fault: int) -> Refusal:
        if fault == _TOO_LARGE:
            return Refusal(row, "limit", f"its lines' utilities pass the limit of {LARGEST_UTILITY:g} in all")
        if fault == _TOO_MANY:
            return Refusal(row, "limit", f"an item's quantity passes the limit of {LARGEST_QUANTITY:g}")
        own = slice(*lines.offsets[row : row + 2])
        codes = lines.codes[own]
        unpriced = np.isnan(self._item_prices[codes]) & ~self._excluded[codes]
        for column in filter(len, (lines.prices, lines.amounts)):
            unpriced &= np.isnan(column[own])
        item = self._items[codes[unpriced.argmax()]]
        advice = "give its line a price or amount, list it in prices, or set default_price"
        return Refusal(row, "no_price", f"item {item!r} has no price: {advice}")


@kernel
def _price(lines: _Lines, item_prices: Floats, excluded: Bools, utilities: Ints, faults: Bytes) -> Array:
    """Fill in utilities and faults. Returns the lines too near a tie for doubles to round them."""
    doubtful, doubts = np.empty(len(utilities), np.int32), 0
    for row in range(len(faults) if len(utilities) else 0):
        turnover = 0.0
        for line in range(lines.offsets[row], lines.offsets[row + 1]):
            if excluded[lines.codes[line]]:
                continue
            utility = lines.amounts[line] if len(lines.amounts) else np.nan
            if np.isnan(utility):
                price = lines.prices[line] if len(lines.prices) else np.nan
                price = item_prices[lines.codes[line]] if np.isnan(price) else price
                utility = price * lines.quantities[line] if len(lines.quantities) else price
            turnover += abs(utility)
            if not turnover <= LARGEST_UTILITY:
                faults[row] = _NO_PRICE if np.isnan(utility) else _TOO_LARGE
                break
            steps = utility * UNITS
            utilities[line] = nearest = np.rint(steps)
            if 0.5 - abs(steps - nearest) <= 1e-15 * abs(steps):
                doubtful[doubts] = line
                doubts += 1
    return doubtful[:doubts]


@kernel
def _merge(
    lines: _Lines, excluded: Bools, utilities: Ints, faults: Bytes, for_support: bool, with_quantities: bool
) -> tuple[Ints, Codes, Floats, Codes, Bools]:
    """Make one line of each item's lines, and drop the absent items. Utilities are merged in place."""
    size = len(lines.codes)
    offsets, codes = np.zeros(len(faults) + 1, np.int64), np.empty(size, np.int32)
    chances = np.empty(size if for_support else 0)
    amounts = np.empty(size if with_quantities else 0, np.int32)
    visits = np.ones(len(faults), np.bool_)
    # For each item: the last row that had it, and its merged quantity, utility and probability there.
    last_row, counted = np.full(len(excluded), -1), np.empty(len(excluded))
    utility, chance = np.empty(len(excluded), np.int64), np.empty(len(excluded))
    end = 0
    for row in range(len(faults)):
        start = stop = end
        for line in range(lines.offsets[row], lines.offsets[row if faults[row] else row + 1]):
            code = lines.codes[line]
            if last_row[code] != row:
                last_row[code], counted[code], utility[code], chance[code] = row, 0.0, 0, 0.0
                codes[stop] = code
                stop += 1
            # Whole millionths, so that 0.1 + 0.2 - 0.3 is a voided line.
            quantity = lines.quantities[line] if len(lines.quantities) else 1.0
            counted[code] += np.rint(quantity * _QUANTITY_STEPS) or quantity
            utility[code] += 0 if for_support or excluded[code] else utilities[line]
            chance[code] = max(chance[code], lines.probabilities[line] if len(lines.probabilities) else 1.0)
        bought = False
        for code in codes[start:stop]:
            bought |= counted[code] > 0  # A pure return is judged on the excluded lines too.
            if excluded[code]:
                continue
            if not chance[code] or not (counted[code] > 0 if for_support else counted[code] or utility[code]):
                continue
            codes[end] = code
            if for_support:
                chances[end] = chance[code]
            else:
                utilities[end] = utility[code]
            if with_quantities:
                whole = np.ceil(abs(counted[code]) / _QUANTITY_STEPS)
                faults[row] = faults[row] if whole <= LARGEST_QUANTITY else _TOO_MANY
                amounts[end] = min(whole, LARGEST_QUANTITY)
            end += 1
        visits[row] = bought or start == stop
        offsets[row + 1] = end
    return offsets, codes[:end], chances[:end], amounts[:end], visits
