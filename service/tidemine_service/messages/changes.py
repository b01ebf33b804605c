"""Which patterns entered and left between two results, found without a Python object for any of them."""

from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array
from tidemine.encoding.lists import used_items
from tidemine.result import Result

_WIDER_THAN_ANY_RANGE = 1_000_003


class Changes(NamedTuple):
    entered: Result
    left: Result
    """With the values that they had before."""


def compare(previous: Result | None, current: Result) -> Changes:
    """Patterns are the same if their items and quantity ranges are. With no previous result, all entered."""
    if previous is None:
        return Changes(current, current[:0])
    before, now = _fingerprints(previous), _fingerprints(current)
    return Changes(current[_absent(now, before)], previous[_absent(before, now)])


def _absent(these: Array, those: Array) -> Array:
    return np.isin(these, those, assume_unique=True, invert=True)


def _fingerprints(result: Result) -> Array:
    """64 bits for each pattern: the sum of a hash of each of its items."""
    result = used_items(result)
    hashes = np.fromiter(map(hash, result.items), np.int64).view(np.uint64)[result.codes]
    if result.quantities is not None:
        lows, highs = result.quantities.astype(np.uint64).T
        hashes *= 2 * (lows * _WIDER_THAN_ANY_RANGE + highs) + 1  # An odd factor loses no bits.
    return np.add.reduceat(hashes, result.offsets[:-1])
