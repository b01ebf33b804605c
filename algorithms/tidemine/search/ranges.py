"""Quantity ranges. A column is an item at one exact quantity, and a range is a run of its columns.

A row holds one column of each item, so the bounds count an item once however many ranges it has.
A range is tight if both its ends occur in the rows that hold the pattern. One that is not stays so as
rows fall away, so such patterns are not extended.
"""

from typing import Any

from tidemine.common.compiled import step
from tidemine.search.bounds import border_for, can_pass
from tidemine.search.columns import has_room, order_of, report
from tidemine.search.memory import ints, longs, scratch
from tidemine.search.records import column_at, tally_at
from tidemine.search.sparse import ProjectedRows, end_words

_ORDERED = 2
_LONG_STEP = 1 << 22
"""Going on has to select the rows again, so a step does at least this much before it pauses."""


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
def choose_ranges(
    search: Any, parent: Any, frame: Any, projected: ProjectedRows, length: int, touched: int
) -> int:
    """As `choose_columns`, but a column stays if any range that spans it can pass.

    Wide ranges make this a long step. When it must pause or the output is full, it returns -1, and the
    next call goes on from `search.resume_at`.
    """
    words, indexes = end_words(search, length - 1), ints(search.touched)
    ends = scratch(frame, 8 * words * (parent.width + 1))
    _gather_ends(search, parent, ends, projected, words, touched)
    pause_at = search.effort + _LONG_STEP
    for place in range(search.resume_at, touched):
        if not has_room(search, search.spans, length) or search.effort >= max(pause_at, search.pause_at):
            search.resume_at = place
            return -1
        _try_ranges_from(search, parent, frame, ends, indexes[place], length)
    search.resume_at = touched
    kept = 0
    for place in range(touched):
        index = indexes[place]
        if tally_at(search.tallies, index).kept:
            if tally_at(search.tallies, index).kept != _ORDERED:
                _order_item(search, parent, index)
            indexes[place], indexes[kept] = indexes[kept], index
            kept += 1
    return kept


@step
def _gather_ends(
    search: Any, parent: Any, ends: int, projected: ProjectedRows, words: int, touched: int
) -> None:
    """For each column, the ends of the pattern's ranges that occur beside it."""
    for word in range(words):
        for place in range(touched):
            longs(ends)[ints(search.touched)[place] * words + word] = 0
        for row in range(projected.rows):
            bits = longs(projected.ends)[row * words + word]
            for line in range(ints(projected.starts)[row], ints(projected.stops)[row]):
                longs(ends)[ints(parent.line_columns)[line] * words + word] |= bits


@step
def _try_ranges_from(search: Any, parent: Any, frame: Any, gathered: int, first: int, length: int) -> None:
    """Report the ranges that start at a column, and mark the columns that those which can pass span."""
    words, border = end_words(search, length - 1), border_for(search, length)
    ends = longs(gathered)
    met = longs(gathered + 8 * words * parent.width)
    for word in range(words):
        met[word] = 0
    last, marked = first, first
    count, total, utility_bound, prefix_utility, largest_item = 0, 0.0, 0.0, 0.0, 0.0
    while is_range(search, parent, first, last):
        tally = tally_at(search.tallies, last)
        if tally.count:
            count, total, utility_bound = (
                count + tally.count,
                total + tally.sum,
                utility_bound + tally.utility_bound,
            )
            prefix_utility, largest_item = (
                prefix_utility + tally.prefix_utility,
                largest_item + tally.largest_item,
            )
            for word in range(words):
                met[word] |= ends[last * words + word]
            if (
                count >= search.min_count
                and can_pass(
                    search, (utility_bound, prefix_utility, largest_item, utility_bound), length, 0, border
                )
                and _is_tight(met, words, length - 1)
            ):
                report(search, frame, length, range_code(search, parent, first, last), total, count, border)
                for index in range(marked, last + 1):
                    spanned = tally_at(search.tallies, index)
                    spanned.kept = spanned.count > 0
                marked = last + 1
        last += 1
    search.effort += 2 * (last - first)


@step
def _is_tight(met: Any, words: int, length: int) -> bool:
    """Do both ends of each of the pattern's `length` ranges still occur?"""
    for word in range(words):
        items = length - 32 * word
        if met[word] != (-1 if items >= 32 else (1 << 2 * items) - 1):
            return False
    return True


@step
def _order_item(search: Any, parent: Any, index: int) -> None:
    """One order for all the columns of an item keeps them side by side."""
    item_of = ints(search.item_of)
    item = item_of[column_at(parent.columns, index).code]
    while index and item_of[column_at(parent.columns, index - 1).code] == item:
        index -= 1
    stop, order = index, 0.0
    while stop < parent.width and item_of[column_at(parent.columns, stop).code] == item:
        order += order_of(search, tally_at(search.tallies, stop), 0.0)
        stop += 1
    for column in range(index, stop):
        tally = tally_at(search.tallies, column)
        tally.order, tally.kept = order, _ORDERED if tally.kept else 0
