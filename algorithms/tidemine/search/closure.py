"""A pattern's closure: the items that all its transactions hold, whether or not the search has kept them.

A sparse row knows its `origin`, so its closure is an intersection of whole transactions, which soon ends.
Dense rows merge, so a table gives each item of its transactions a bit, and a row has the bits of those
that any of its transactions `lacks`. The closure is what no row of the pattern lacks.

Either way, the closure's items end up with `search.common[item] == search.common_mark`.
"""

from typing import Any

from tidemine.common.compiled import step
from tidemine.search.memory import ints, longs, take
from tidemine.search.simd import LANES, any_bits, load, lowest_bit, where_held, zeros

MOST_WORDS = 8
"""Rows of a table have at most this many words of `lacks`. With more items, the frame stays sparse."""


@step
def close_sparse(search: Any, origins: int, rows: int, length: int) -> int:
    """Mark the closure and give its size. It ends early once only the pattern is left."""
    common, offsets, items = longs(search.common), ints(search.whole_offsets), ints(search.whole_items)
    size = 0
    for row in range(rows):
        origin, before, size = ints(origins)[row], search.common_mark, 0
        search.common_mark = before + 1
        for line in range(offsets[origin], offsets[origin + 1]):
            if row == 0 or common[items[line]] == before:
                common[items[line]] = before + 1
                size += 1
        search.effort += offsets[origin + 1] - offsets[origin]
        if size == length:
            break
    return size


@step
def close_dense(search: Any, frame: Any) -> int:
    """Mark the closure and give its size."""
    search.common_mark += 1
    size = 0
    for word in range(frame.lack_words):
        lacks, lacked = frame.lacks + 8 * frame.rows * word, zeros()
        for row in range(0, frame.rows, LANES):
            lacked |= where_held(frame.masks, row, frame.held, load(lacks, row))
        held = ~any_bits(lacked)
        while held:
            longs(search.common)[ints(frame.bit_items)[64 * word + lowest_bit(held)]] = search.common_mark
            held, size = held & (held - 1), size + 1
    return size


@step
def assign_bits(search: Any, frame: Any, origins: int, rows: int) -> bool:
    """Give each item of these transactions a bit. False if there are too many."""
    common, offsets, items = longs(search.common), ints(search.whole_offsets), ints(search.whole_items)
    frame.bit_items, bits = take(frame, 4 * 64 * MOST_WORDS), 0
    search.common_mark += 1
    for row in range(rows):
        origin = ints(origins)[row]
        for line in range(offsets[origin], offsets[origin + 1]):
            item = items[line]
            if common[item] != search.common_mark:
                if bits == 64 * MOST_WORDS:
                    return False
                common[item], ints(search.item_bits)[item] = search.common_mark, bits
                ints(frame.bit_items)[bits], bits = item, bits + 1
    frame.lack_words = (bits + 63) // 64
    return True


@step
def add_lacks(search: Any, frame: Any, origin: int, row: int, words: int) -> None:
    """Note in a table's row what one of its transactions lacks. `words` is space to work in."""
    offsets, held = ints(search.whole_offsets), longs(words)
    for word in range(frame.lack_words):
        held[word] = 0
    for line in range(offsets[origin], offsets[origin + 1]):
        bit = ints(search.item_bits)[ints(search.whole_items)[line]]
        held[bit >> 6] |= 1 << (bit & 63)
    for word in range(frame.lack_words):
        longs(frame.lacks)[word * frame.rows + row] |= ~held[word]
