"""Quantity ranges. A column is an item at one exact quantity, and a range is a run of its columns.

A row holds one column of each item, so the bounds count an item once however many ranges it has.
A range that has gone loose stays loose as rows fall away, so such patterns are not extended.
"""

from typing import Any

from tidemine.common.compiled import step
from tidemine.search.bounds import bar_for, can_pass
from tidemine.search.columns import order_of, report
from tidemine.search.memory import ints, longs
from tidemine.search.records import column_at, tally_at
from tidemine.search.sparse import Tails, end_words


@step
def is_range(search: Any, frame: Any, first: int, last: int) -> bool:
    if last >= frame.width:
        return False
    low, high = column_at(frame.columns, first).code, column_at(frame.columns, last).code
    item_of, quantity_of = ints(search.item_of), ints(search.quantity_of)
    return bool(item_of[low] == item_of[high] and quantity_of[high] - quantity_of[low] < search.qrc)


@step
def range_code(search: Any, frame: Any, first: int, last: int) -> int:
    low, high = column_at(frame.columns, first).code, column_at(frame.columns, last).code
    return int(low * search.spans + high - low)


@step
def choose_ranges(search: Any, parent: Any, frame: Any, tails: Tails, length: int, touched: int) -> int:
    """As `choose_columns`, but a column stays if any range that spans it can pass."""
    words, indexes, bar = end_words(search, length - 1), ints(search.touched), bar_for(search, length)
    _gather_ends(search, parent, frame.free, tails, words, touched)
    for place in range(touched):
        first = last = indexes[place]
        count, total, reach, hope, peak = 0, 0.0, 0.0, 0.0, 0.0
        while is_range(search, parent, first, last):
            tally = tally_at(search.tallies, last)
            count, total, reach = count + tally.count, total + tally.sum, reach + tally.reach
            hope, peak = hope + tally.hope, peak + tally.peak
            if (
                tally.count
                and count >= search.min_count
                and can_pass(search, (reach, hope, peak, reach), length, 0, bar)
                and _stays_tight(search, frame.free, first, last, length - 1)
            ):
                report(search, frame, length, range_code(search, parent, first, last), total, count, bar)
                for index in range(first, last + 1):
                    spanned = tally_at(search.tallies, index)
                    spanned.kept = spanned.count > 0
            last += 1
    kept = 0
    for place in range(touched):
        index = indexes[place]
        if tally_at(search.tallies, index).kept:
            tally_at(search.tallies, index).order = _item_order(search, parent, index)
            indexes[place], indexes[kept] = indexes[kept], index
            kept += 1
    return kept


@step
def _gather_ends(search: Any, parent: Any, ends: int, tails: Tails, words: int, touched: int) -> None:
    """For each column, the ends of the pattern's ranges that occur beside it."""
    for word in range(words):
        for place in range(touched):
            longs(ends)[ints(search.touched)[place] * words + word] = 0
        for row in range(tails.rows):
            bits = longs(tails.ends)[row * words + word]
            for line in range(ints(tails.starts)[row], ints(tails.stops)[row]):
                longs(ends)[ints(parent.line_columns)[line] * words + word] |= bits


@step
def _stays_tight(search: Any, ends: int, first: int, last: int, length: int) -> bool:
    words = end_words(search, length)
    for word in range(words):
        met = 0
        for index in range(first, last + 1):
            if tally_at(search.tallies, index).count:
                met |= longs(ends)[index * words + word]
        items = length - 32 * word
        if met != (-1 if items >= 32 else (1 << 2 * items) - 1):
            return False
    return True


@step
def _item_order(search: Any, parent: Any, index: int) -> float:
    """One order for all the columns of an item keeps them side by side."""
    item_of = ints(search.item_of)
    item = item_of[column_at(parent.columns, index).code]
    while index and item_of[column_at(parent.columns, index - 1).code] == item:
        index -= 1
    order = 0.0
    while index < parent.width and item_of[column_at(parent.columns, index).code] == item:
        order += order_of(search, tally_at(search.tallies, index), 0.0)
        index += 1
    return order
