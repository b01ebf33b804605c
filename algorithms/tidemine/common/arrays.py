"""Array types, and helpers for ragged arrays: flat values cut into rows by offsets."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Codes = NDArray[np.int32]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


def offsets_of(lengths: Array) -> Ints:
    """Where each row starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def select_rows(offsets: Ints, rows: Array | slice) -> tuple[Ints, Ints | slice]:
    """The offsets of the chosen rows, and an index that picks their values."""
    if isinstance(rows, slice):
        start, stop, stride = rows.indices(len(offsets) - 1)
        if stride == 1:
            chosen = offsets[start : max(start, stop) + 1]
            return chosen - chosen[0], slice(int(chosen[0]), int(chosen[-1]))
    starts = offsets[:-1][rows]
    lengths = offsets[1:][rows] - starts
    chosen = offsets_of(lengths)
    return chosen, np.repeat(starts - chosen[:-1], lengths) + np.arange(chosen[-1])
