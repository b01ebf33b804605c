"""What each line is worth: its amount, else its quantity times its own price, else times the listed one.

Doubles round nearly every line rightly. The few that lie too near a tie are worked out again in decimals.
"""

from decimal import ROUND_HALF_EVEN, Context, Decimal
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Bools, Bytes, Codes, Floats, Ints
from tidemine.common.compiled import kernel, step
from tidemine.model.scale import UNITS

LARGEST_UTILITY = 1e11
"""For a transaction's lines together, without their signs. It also keeps out a scanned barcode."""
FINE, NO_PRICE, TOO_LARGE, TOO_MANY = range(4)
"""What is wrong with a transaction."""
_EXACT = Context(prec=80, rounding=ROUND_HALF_EVEN)


class Lines(NamedTuple):
    """The lines of some transactions. An empty column is one that no line states."""

    offsets: Ints
    codes: Codes
    quantities: Floats
    prices: Floats
    amounts: Floats
    probabilities: Floats


def utilities_of(lines: Lines, listed: Floats, excluded: Bools, faults: Bytes) -> Ints:
    """Each line's utility in ten-thousandths. `listed` and `excluded` go by item.

    A transaction that cannot be priced gets a fault, and the faulty item's code as its first utility.
    """
    utilities = np.empty(len(lines.codes), np.int64)
    near_ties = _round_utilities(lines, listed, excluded, utilities, faults)
    if len(near_ties):
        # A price list has few prices, so the same factors come again and again.
        factors, places = np.unique(_factors_of(lines, listed, near_ties), axis=0, return_inverse=True)
        utilities[near_ties] = np.array([_exact(*each) for each in factors.tolist()])[places.ravel()]
    return utilities


def _exact(price: float, units: float) -> int:
    utility = _EXACT.multiply(Decimal(repr(price)), Decimal(repr(units)))
    return int(_EXACT.to_integral_value(_EXACT.multiply(utility, UNITS)))


@step
def _factors(lines: Lines, listed: Floats, line: int) -> tuple[float, float]:
    """A price and a number of units, whose product is the line's worth. The price is NaN if it has none."""
    if len(lines.amounts) and not np.isnan(lines.amounts[line]):
        return lines.amounts[line], 1.0
    quantity = lines.quantities[line] if len(lines.quantities) else 1.0
    if len(lines.prices) and not np.isnan(lines.prices[line]):
        return lines.prices[line], quantity
    return listed[lines.codes[line]], quantity


@kernel
def _factors_of(lines: Lines, listed: Floats, chosen: Codes) -> Floats:
    factors = np.empty((len(chosen), 2))
    for place, line in enumerate(chosen):
        factors[place, 0], factors[place, 1] = _factors(lines, listed, line)
    return factors


@kernel
def _round_utilities(lines: Lines, listed: Floats, excluded: Bools, utilities: Ints, faults: Bytes) -> Codes:
    """Fill in utilities and faults. Returns the lines too near a tie for doubles to round them."""
    near_ties, count = np.empty(len(utilities), np.int32), 0
    for row in range(len(faults)):
        turnover, count_before = 0.0, count
        for line in range(lines.offsets[row], lines.offsets[row + 1]):
            if excluded[lines.codes[line]]:
                continue
            price, units = _factors(lines, listed, line)
            turnover += abs(price * units)
            if not turnover <= LARGEST_UTILITY:
                faults[row] = NO_PRICE if np.isnan(price) else TOO_LARGE
                utilities[lines.offsets[row]], count = lines.codes[line], count_before
                break
            steps = price * units * UNITS
            utilities[line] = nearest = np.rint(steps)
            if 0.5 - abs(steps - nearest) <= 1e-15 * abs(steps):
                near_ties[count] = line
                count += 1
    return near_ties[:count]
