"""Which patterns entered and left between two results, found without a Python object for any of them."""

from typing import NamedTuple

import numpy as np

from tidemine.arrays import Array
from tidemine.result import Result


class Changes(NamedTuple):
    entered: Result
    left: Result
    """With the values that they had before."""


def compare(previous: Result | None, current: Result) -> Changes:
    """Patterns are the same if their items and quantity ranges are. With no previous result, all entered."""
    if previous is None:
        return Changes(current, current[:0])
    numbers = {item: number for number, item in enumerate(current.items + previous.items)}
    before, now = _fingerprints(previous, numbers), _fingerprints(current, numbers)
    return Changes(current[_absent(now, before)], previous[_absent(before, now)])


def _absent(these: Array, those: Array) -> Array:
    return np.isin(these, those, assume_unique=True, invert=True)


def _fingerprints(result: Result, numbers: dict[str, int]) -> Array:
    """64 bits for each pattern: the sum of a hash of each of its items."""
    hashes = _mixed(np.array([numbers[item] for item in result.items], np.uint64))[result.codes]
    if result.quantities is not None:
        for ends in result.quantities.T:
            hashes = _mixed(hashes + ends.astype(np.uint64))
    return np.add.reduceat(hashes, result.offsets[:-1])


def _mixed(numbers: Array) -> Array:
    """SplitMix64's output function."""
    numbers = numbers + np.uint64(0x9E3779B97F4A7C15)
    numbers = (numbers ^ (numbers >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    numbers = (numbers ^ (numbers >> 27)) * np.uint64(0x94D049BB133111EB)
    return numbers ^ (numbers >> 31)
