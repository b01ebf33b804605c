"""Scales money, such as cents, so that the result is the decimal that a person would write."""

from decimal import Decimal
from fractions import Fraction

import numpy as np

from tidemine.common.arrays import Floats

_EXACT_WHOLE = 2**53


def scaled(column: Floats | None, scale: float, *, undo: bool = False) -> Floats | None:
    """339 cents must give 3.39, which 339 × 0.01 in floating point does not."""
    if column is None or scale == 1:
        return column
    up, down = Fraction(str(scale)).as_integer_ratio()[:: -1 if undo else 1]
    result = column * up / down  # One rounding, for whole numbers.
    others = np.isfinite(column) & ((column != np.rint(column)) | (np.abs(column * up) >= _EXACT_WHOLE))
    if others.any():
        distinct, codes = np.unique(column[others], return_inverse=True)
        exact = [float(Decimal(repr(value)) * up / down) for value in distinct.tolist()]
        result[others] = np.array(exact)[codes]
    return result
