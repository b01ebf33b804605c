"""The checked mode catches what it is for. `make test-checked` runs this with the tests of the search."""

import numpy as np
import pytest

from tidemine.common.compiled import kernel
from tidemine.search.checked import IS_CHECKED
from tidemine.search.memory import ints, take
from tidemine.search.records import FRAME, tally_at
from tidemine.search.simd import load, total

pytestmark = pytest.mark.skipif(not IS_CHECKED, reason="needs NUMBA_BOUNDSCHECK=1")
READ, WRITE, RECORD, VECTOR, INSIDE = range(5)


@kernel
def access(frames, size, kind, index):
    """Reach into the middle one of three neighbouring blocks."""
    _, block, _ = take(frames[0], 128), take(frames[0], size), take(frames[0], 128)
    if kind == WRITE:
        ints(block)[index] = 1
    if kind == RECORD:
        return tally_at(block, index).sum
    if kind == VECTOR:
        return total(load(block, index))
    return ints(block + 8)[index] if kind == INSIDE else ints(block)[index * (kind == READ)]


def try_access(size, kind, index):
    arena, frames = np.zeros(4096, np.uint8), np.zeros(1, FRAME)
    start = arena.ctypes.data
    frames["free"], frames["limit"] = start + -start % 64, start + len(arena)
    access(frames, size, kind, index)


@pytest.mark.parametrize(
    ("kind", "first", "last"),
    [(READ, 0, 33), (WRITE, 0, 33), (RECORD, 0, 1), (VECTOR, 0, 9), (INSIDE, -2, 31)],
)
def test_one_step_past_either_end_of_a_block_fails(kind, first, last):
    try_access(136, kind, first)
    try_access(136, kind, last)
    for index in (first - 1, last + 1):
        with pytest.raises(IndexError, match="outside a block"):
            try_access(136, kind, index)


def test_a_block_that_its_arena_cannot_hold_fails():
    with pytest.raises(IndexError, match="more from an arena"):
        try_access(4096, READ, 0)
