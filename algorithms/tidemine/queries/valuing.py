"""The sums and counts of given patterns, without a search.

Rows are taken a block at a time. Each item gets a bit for each row of the block, so the rows that hold
a pattern are the AND of a few words, and a bit's rank among its item's bits finds the line's value.
"""

from dataclasses import replace
from itertools import repeat
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Bools, Codes, Floats, Ints, offsets_of, select_rows
from tidemine.common.compiled import kernel
from tidemine.model.patterns import Itemsets, Patterns, places_in
from tidemine.model.rows import Rows
from tidemine.model.view import View
from tidemine.search.simd import count_bits, lowest_bit
from tidemine.windows.data import WindowData

_WORDS = 16
_BLOCK = 64 * _WORDS


class _Lines(NamedTuple):
    offsets: Ints
    codes: Codes
    values: Array
    weights: Floats
    slots: Codes
    """For each code, its place among the patterns' items, or -1."""
    leads: Bools
    """For each code, whether it leads an itemset: a row with no such code holds none of them."""


def value_itemsets(window: WindowData, itemsets: Itemsets, quantities: Ints | None = None) -> Patterns:
    """Each one's sum, in the window's scale, and its count. `quantities` has a range beside each code."""
    view = window.view()
    if quantities is None or not len(quantities):
        return _valued(view, itemsets)
    rows, ranged = _with_ranges_as_items(view.rows, itemsets, quantities)
    return replace(_valued(view.with_rows(rows), ranged), itemsets=itemsets)


def _valued(view: View, itemsets: Itemsets) -> Patterns:
    """A `Valuer` takes a step for each itemset and block, where many single items need only one pass."""
    if len(itemsets.codes) < _BLOCK or len(itemsets.codes) > len(itemsets.lengths):
        return Valuer(itemsets, view.multiplies).over(view)
    rows = view.joined_rows()
    width = len(rows.items) + 1  # The last stands for the items that the rows lack.
    weights = 1 if view.decay == 1 else np.repeat(view.row_weights, np.diff(rows.offsets))
    codes = places_in(rows.items[: width - 1], itemsets.items)[itemsets.codes]
    sums = np.bincount(rows.codes, rows.values * weights, width).astype(np.float64)
    return Patterns(itemsets, sums[codes], np.bincount(rows.codes, minlength=width)[codes])


def _with_ranges_as_items(rows: Rows, itemsets: Itemsets, quantities: Ints) -> tuple[Rows, Itemsets]:
    """Each distinct range becomes an item, and a line stands once for each range that holds its quantity."""
    codes = places_in(rows.items, itemsets.items)[itemsets.codes]
    ranges, coded = np.unique(np.column_stack([codes, quantities]), axis=0, return_inverse=True)
    names = list(map(str, range(len(ranges))))
    ends, options = select_rows(np.searchsorted(ranges[:, 0], np.arange(len(rows.items) + 1)), rows.codes)
    lines = np.repeat(np.arange(len(rows.codes)), np.diff(ends))
    own = lines if rows.quantities is None else rows.quantities[lines]
    holds = (ranges[options, 1] <= own) & (own <= ranges[options, 2])
    as_codes = np.arange(len(ranges), dtype=np.int32)[options][holds]
    ranged = Rows(names, offsets_of(holds)[ends[rows.offsets]], as_codes, rows.values[lines[holds]])
    return ranged, Itemsets(names, itemsets.offsets, coded.astype(np.int32).ravel())


class Valuer:
    """Itemsets, ready to be valued over any rows."""

    def __init__(self, itemsets: Itemsets, multiplies: bool, rarity: Array | None = None) -> None:
        """With a `rarity` for each item, rows that lack every itemset's rarest item are passed over."""
        used, offsets, self._slots = itemsets.trimmed()
        self._itemsets, self._multiplies = itemsets, multiplies
        self._slot_of = {item: slot for slot, item in enumerate(used)}
        self._is_lead = np.full(len(self._slot_of) + 1, rarity is None)
        if rarity is not None and len(self._slots):
            ranked = rarity[itemsets.codes] << 32 | self._slots
            self._is_lead[np.maximum.reduceat(ranked, offsets[:-1]) & 0xFFFFFFFF] = True
        self._is_lead[-1] = False
        self._items: list[str] = []
        self._slots_by_code, self._leads_by_code = np.empty(0, np.int32), np.empty(0, np.bool_)

    def over(self, view: View) -> Patterns:
        offsets = self._itemsets.offsets
        sums, counts = np.zeros(len(offsets) - 1), np.zeros(len(offsets) - 1, np.int64)
        # A block costs a step for each itemset even when half empty, so many itemsets want full blocks.
        for run in view.runs(min(max(len(sums), 64), _BLOCK // 2)) if len(sums) else ():
            rows = run.joined_rows()
            self._look_up(rows.items)
            lines = _Lines(
                rows.offsets,
                rows.codes,
                rows.values,
                run.row_weights,
                self._slots_by_code,
                self._leads_by_code,
            )
            _add_up(lines, len(self._slot_of), offsets, self._slots, self._multiplies, sums, counts)
        return Patterns(self._itemsets, sums, counts)

    def _look_up(self, items: list[str]) -> None:
        """A window's pieces share one list of items, which only grows, so only new names are looked up."""
        known = self._slots_by_code if items is self._items else self._slots_by_code[:0]
        if len(known) < len(items):
            fresh = np.array(list(map(self._slot_of.get, items[len(known) :], repeat(-1))), np.int32)
            self._items, self._slots_by_code = items, np.concatenate([known, fresh])
            self._leads_by_code = self._is_lead[self._slots_by_code]


@kernel
def _add_up(
    lines: _Lines,
    width: int,
    offsets: Ints,
    slots: Codes,
    multiplies: bool,
    sums: Floats,
    counts: Ints,
) -> None:
    chosen = _rows_with_leads(lines)
    bits, ranks = np.empty((width, _WORDS), np.int64), np.empty((width, _WORDS), np.int32)
    held = np.empty(_WORDS, np.int64)
    for first in range(0, len(chosen), _BLOCK):
        values = _index_block(lines, chosen[first : first + _BLOCK], bits, ranks)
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
                        line = values[
                            ranks[slots[place], word] + count_bits(bits[slots[place], word] & earlier)
                        ]
                        value = value * line if multiplies else value + line
                    sums[pattern] += value * lines.weights[chosen[first + 64 * word + lowest_bit(rows)]]
                    rows &= rows - 1


@kernel
def _rows_with_leads(lines: _Lines) -> Ints:
    chosen, size, row = np.empty(len(lines.weights), np.int64), 0, -1
    stop = 0
    for line, code in enumerate(lines.codes):
        if lines.leads[np.uint32(code)] and line >= stop:
            while stop <= line:
                row += 1
                stop = lines.offsets[row + 1]
            chosen[size] = row
            size += 1
    return chosen[:size]


@kernel
def _index_block(lines: _Lines, rows: Ints, bits: Ints, ranks: Codes) -> Floats:
    """Set the block's bits, and the rank of each word's first. Returns the values in the bits' order."""
    bits[:] = 0
    kept, size = np.empty((lines.offsets[rows[-1] + 1] - lines.offsets[rows[0]] + 1, 3), np.int32), 0
    for place, row in enumerate(rows):
        for line in range(lines.offsets[row], lines.offsets[row + 1]):
            slot = lines.slots[np.uint32(lines.codes[line])]
            kept[size, 0], kept[size, 1], kept[size, 2] = place, slot, line
            size += slot >= 0
    for index in range(size):
        bits[kept[index, 1], kept[index, 0] >> 6] |= 1 << (kept[index, 0] & 63)
    rank = 0
    for slot in range(len(bits)):
        for word in range(_WORDS):
            ranks[slot, word] = rank
            rank += count_bits(bits[slot, word])
    ordered = np.empty(size)
    for index in range(size):
        slot, word, earlier = kept[index, 1], kept[index, 0] >> 6, (1 << (kept[index, 0] & 63)) - 1
        ordered[ranks[slot, word] + count_bits(bits[slot, word] & earlier)] = lines.values[kept[index, 2]]
    return ordered
