"""What each line is worth: its amount, else its quantity times its own price, else times the listed one.

For profit, its quantity times its own cost, else times the listed one, comes off. Doubles round nearly every
line rightly. The few that lie too near a tie are worked out again in decimals.
"""

from decimal import ROUND_HALF_EVEN, Context, Decimal
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Bools, Bytes, Codes, Floats, Ints
from tidemine.common.compiled import kernel, step
from tidemine.model.scale import UNITS
from tidemine.windows.price_list import Listed

LARGEST_UTILITY = 1e11
"""For a transaction's lines together, without their signs. It also keeps out a scanned barcode."""
FINE, NO_PRICE, NO_COST, TOO_LARGE, TOO_MANY = range(5)
"""What is wrong with a transaction."""
_EXACT = Context(prec=80, rounding=ROUND_HALF_EVEN)


class Lines(NamedTuple):
    """The lines of some transactions. An empty column is one that no line states."""

    offsets: Ints
    codes: Codes
    quantities: Floats
    prices: Floats
    amounts: Floats
    costs: Floats
    probabilities: Floats


def utilities_of(lines: Lines, listed: Listed, excluded: Bools, faults: Bytes) -> Ints:
    """Each line's utility in ten-thousandths. `excluded` goes by item.

    A transaction that cannot be priced gets a fault, and the faulty item's code as its first utility.
    """
    utilities = np.empty(len(lines.codes), np.int64)
    near_ties = _round_utilities(lines, listed, excluded, utilities, faults)
    if len(near_ties):
        # A shop has few prices, so the same factors come again and again.
        factors, places = np.unique(_factors_of(lines, listed, near_ties), axis=0, return_inverse=True)
        utilities[near_ties] = np.array([_exact(each) for each in factors.tolist()])[places.ravel()]
    return utilities


def _exact(factors: list[float]) -> int:
    price, units, cost, quantity = (Decimal(repr(factor)) for factor in factors)
    utility = _EXACT.subtract(_EXACT.multiply(price, units), _EXACT.multiply(cost, quantity))
    return int(_EXACT.to_integral_value(_EXACT.multiply(utility, UNITS)))


@step
def _factors(lines: Lines, listed: Listed, line: int) -> tuple[float, float, float, float]:
    """The line is worth price * units - cost * quantity. A price or cost that it lacks is NaN."""
    quantity, cost = lines.quantities[line] if len(lines.quantities) else 1.0, 0.0
    if len(listed.costs):
        cost = lines.costs[line] if len(lines.costs) else np.nan
        cost = listed.costs[listed.of_lines[line]] if np.isnan(cost) else cost
    if len(lines.amounts) and not np.isnan(lines.amounts[line]):
        return lines.amounts[line], 1.0, cost, quantity
    if len(lines.prices) and not np.isnan(lines.prices[line]):
        return lines.prices[line], quantity, cost, quantity
    listed.is_used[listed.of_lines[line]] = True
    return listed.prices[listed.of_lines[line]], quantity, cost, quantity


@kernel
def _factors_of(lines: Lines, listed: Listed, chosen: Codes) -> Floats:
    factors = np.empty((len(chosen), 4))
    for place, line in enumerate(chosen):
        for column, factor in enumerate(_factors(lines, listed, line)):
            factors[place, column] = factor
    return factors


@kernel
def _round_utilities(lines: Lines, listed: Listed, excluded: Bools, utilities: Ints, faults: Bytes) -> Codes:
    """Fill in utilities and faults. Returns the lines too near a tie for doubles to round them."""
    near_ties, count = np.empty(len(utilities), np.int32), 0
    for row in range(len(faults)):
        turnover, count_before = 0.0, count
        for line in range(lines.offsets[row], lines.offsets[row + 1]):
            if excluded[lines.codes[line]]:
                continue
            price, units, cost, quantity = _factors(lines, listed, line)
            size = abs(price * units) + abs(cost * quantity)
            turnover += size
            if not turnover <= LARGEST_UTILITY:
                faults[row] = NO_PRICE if np.isnan(price) else NO_COST if np.isnan(cost) else TOO_LARGE
                utilities[lines.offsets[row]], count = lines.codes[line], count_before
                break
            steps = (price * units - cost * quantity) * UNITS
            utilities[line] = nearest = np.rint(steps)
            if 0.5 - abs(steps - nearest) <= 1e-15 * UNITS * size:
                near_ties[count] = line
                count += 1
    return near_ties[:count]
