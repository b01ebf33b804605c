"""The sums and counts of given patterns, without a search.

Rows are taken a block at a time. Each item gets a bit for each row of the block, so the rows that hold
a pattern are the AND of a few words, and a bit's rank among its item's bits finds the line's value.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tidemine.arrays import Array, Codes, Floats, Ints
from tidemine.compiled import kernel
from tidemine.rows import Rows
from tidemine.search.lanes import count_bits, lowest_bit

if TYPE_CHECKING:
    from tidemine.snapshot import Snapshot

_WORDS = 16
_BLOCK = 64 * _WORDS


def value_patterns(snapshot: "Snapshot", items: list[str], offsets: Ints, codes: Codes) -> tuple[Floats, Ints]:
    """Each pattern's weighted utility in ten-thousandths, or its expected support, and its count."""
    weighted = zip(snapshot.batches, snapshot.weights, strict=True)
    pieces = [(piece, weight) for batch, weight in weighted for piece in batch.pieces]
    return Valuer(items, offsets, codes).over(pieces)


class Valuer:
    """Patterns, ready to be valued over any rows."""

    def __init__(self, items: list[str], offsets: Ints, codes: Codes) -> None:
        used = np.zeros(len(items), np.bool_)
        used[codes] = True
        self._offsets, self._slots = offsets, (np.cumsum(used, dtype=np.int32) - 1).take(codes)
        self._slot_of = {items[code]: slot for slot, code in enumerate(np.flatnonzero(used).tolist())}
        self._items: list[str] = []
        self._slots_by_code = np.empty(0, np.int32)

    def over(self, pieces: Sequence[tuple[Rows, float]]) -> tuple[Floats, Ints]:
        """The sums and counts over rows with their weights."""
        sums, counts = np.zeros(len(self._offsets) - 1), np.zeros(len(self._offsets) - 1, np.int64)
        if pieces and len(sums):
            rows = Rows.concat([rows for rows, _ in pieces])
            weights = np.repeat([float(weight) for _, weight in pieces], [len(rows) for rows, _ in pieces])
            lines = rows.offsets, rows.codes, rows.values, weights, self._slots_of(rows.items)
            multiplies = rows.values.dtype.kind == "f"
            _add_up(lines, len(self._slot_of), self._offsets, self._slots, multiplies, sums, counts)
        return sums, counts

    def _slots_of(self, items: list[str]) -> Codes:
        """A window's pieces share one list of items, which only grows, so only new names are looked up."""
        if items is not self._items:
            self._items, self._slots_by_code = items, np.empty(0, np.int32)
        fresh = [self._slot_of.get(item, -1) for item in items[len(self._slots_by_code) :]]
        self._slots_by_code = np.concatenate([self._slots_by_code, np.array(fresh, np.int32)])
        return self._slots_by_code


@kernel
def _add_up(
    lines: tuple[Ints, Codes, Array, Floats, Codes],
    width: int,
    offsets: Ints,
    slots: Codes,
    multiplies: bool,
    sums: Floats,
    counts: Ints,
) -> None:
    weights = lines[3]
    bits, ranks = np.empty((width, _WORDS), np.int64), np.empty((width, _WORDS), np.int32)
    held = np.empty(_WORDS, np.int64)
    for first in range(0, len(weights), _BLOCK):
        values = _index_block(lines, first, min(first + _BLOCK, len(weights)), bits, ranks)
        for pattern in range(len(sums)):
            start, stop = offsets[pattern], offsets[pattern + 1]
            for word in range(_WORDS):
                held[word] = -1
            for place in range(start, stop):
                slot = slots[place]
                for word in range(_WORDS):
                    held[word] &= bits[slot, word]
            words = 0
            for word in range(_WORDS):
                words |= (held[word] != 0) << word
            while words:
                word = lowest_bit(words)
                words &= words - 1
                rows = held[word]
                counts[pattern] += count_bits(rows)
                while rows:
                    earlier, value = (rows & -rows) - 1, 1.0 if multiplies else 0.0
                    for place in range(start, stop):
                        line = values[ranks[slots[place], word] + count_bits(bits[slots[place], word] & earlier)]
                        value = value * line if multiplies else value + line
                    sums[pattern] += value * weights[first + 64 * word + lowest_bit(rows)]
                    rows &= rows - 1


@kernel
def _index_block(lines: tuple[Ints, Codes, Array, Floats, Codes], first: int, stop: int, bits: Ints, ranks: Codes) -> Floats:
    """Set the block's bits, and the rank of each word's first. Returns the values in the bits' order."""
    offsets, codes, values, _, slot_of = lines
    bits[:] = 0
    kept = np.empty((offsets[stop] - offsets[first] + 1, 2), np.int64)
    size = 0
    for row in range(first, stop):
        for line in range(offsets[row], offsets[row + 1]):
            kept[size, 0], kept[size, 1] = row - first, line
            size += slot_of[codes[line]] >= 0
    for index in range(size):
        row, slot = kept[index, 0], slot_of[codes[kept[index, 1]]]
        bits[slot, row >> 6] |= 1 << (row & 63)
    rank = 0
    for slot in range(len(bits)):
        for word in range(_WORDS):
            ranks[slot, word] = rank
            rank += count_bits(bits[slot, word])
    ordered = np.empty(size)
    for index in range(size):
        row, line = kept[index, 0], kept[index, 1]
        slot, earlier = slot_of[codes[line]], (1 << (row & 63)) - 1
        ordered[ranks[slot, row >> 6] + count_bits(bits[slot, row >> 6] & earlier)] = values[line]
    return ordered
