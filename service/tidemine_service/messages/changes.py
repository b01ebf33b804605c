"""Which patterns entered and left between two results, found without a Python object for any of them."""

from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array
from tidemine.result import Result


class Changes(NamedTuple):
    entered: Result
    left: Result
    """With the values that they had before."""


def compare(previous: Result | None, current: Result) -> Changes:
    """Patterns are the same if their items and quantity ranges are. With no previous result, all entered."""
    if previous is None:
        return Changes(current, current[:0])
    before, now = (result.itemsets.hashes(result.quantities) for result in (previous, current))
    return Changes(current[_absent(now, before)], previous[_absent(before, now)])


def _absent(these: Array, those: Array) -> Array:
    return np.isin(these, those, assume_unique=True, invert=True)
