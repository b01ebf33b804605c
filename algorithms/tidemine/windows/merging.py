"""One line for each item of a transaction: quantities and utilities add, the highest probability stands."""

import numpy as np

from tidemine.common.arrays import Bools, Bytes, Codes, Floats, Ints
from tidemine.common.compiled import kernel
from tidemine.windows.utilities import TOO_MANY, Lines

LARGEST_QUANTITY = 1e9
_QUANTITY_STEPS = 1e6


@kernel
def merge_lines(
    lines: Lines, excluded: Bools, utilities: Ints, faults: Bytes, multiplies: bool, with_quantities: bool
) -> tuple[Ints, Codes, Floats, Codes, Bools]:
    """Offsets, codes, probabilities, whole quantities and visits. Utilities are merged in place.

    Absent and excluded items are dropped, and a transaction with a fault gets no lines.
    """
    size = len(lines.codes)
    offsets, codes = np.zeros(len(faults) + 1, np.int64), np.empty(size, np.int32)
    chances = np.empty(size if multiplies else 0)
    wholes = np.empty(size if with_quantities else 0, np.int32)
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
            utility[code] += 0 if multiplies or excluded[code] else utilities[line]
            chance[code] = max(chance[code], lines.probabilities[line] if len(lines.probabilities) else 1.0)
        bought = False
        for code in codes[start:stop]:
            bought |= counted[code] > 0  # A pure return is judged on the excluded lines too.
            if excluded[code]:
                continue
            if not chance[code] or not (counted[code] > 0 if multiplies else counted[code] or utility[code]):
                continue
            codes[end] = code
            if multiplies:
                chances[end] = chance[code]
            else:
                utilities[end] = utility[code]
            if with_quantities:
                whole = np.ceil(abs(counted[code]) / _QUANTITY_STEPS)
                faults[row] = faults[row] if whole <= LARGEST_QUANTITY else TOO_MANY
                wholes[end] = min(whole, LARGEST_QUANTITY)
            end += 1
        visits[row] = bought or start == stop
        offsets[row + 1] = end
    return offsets, codes[:end], chances[:end], wholes[:end], visits
