"""Dense frames: at most 64 columns, each an array of values, and a mask of columns for each row.

A child reads its parent's table and only asks for one more bit, so tallying a column is a few
SIMD instructions for each eight rows. `table` makes a smaller table when that pays.
"""

from typing import Any

from tidemine.common.compiled import step
from tidemine.search.memory import ints, scratch, take
from tidemine.search.pairs import is_open
from tidemine.search.records import DENSE, column_at, tally_at
from tidemine.search.simd import LANES, load, negative, positive, store, total, where_held, zeros

_OPEN = 1e100
"""A bound that rules nothing out."""


@step
def narrow(search: Any, parent: Any, frame: Any, index: int) -> None:
    """Make the frame the parent's table with one more column in the pattern."""
    column = column_at(parent.columns, index)
    frame.kind, frame.rows, frame.masks, frame.counts = DENSE, parent.rows, parent.masks, parent.counts
    frame.held, frame.merged_width = parent.held | column.bit, parent.merged_width
    frame.lacks, frame.lack_words, frame.bit_items = parent.lacks, parent.lack_words, parent.bit_items
    if search.certain:
        frame.bases = parent.bases
    else:
        frame.bases = take(frame, 8 * frame.rows)
        add_column(search, frame, parent.bases, column.address)


@step
def add_column(search: Any, frame: Any, old_bases: int, values: int) -> None:
    bases, multiplies = frame.bases, search.multiplies
    for row in range(0, frame.rows, LANES):
        base, value = load(old_bases, row), load(values, row)
        store(bases, row, base * value if multiplies else base + value)


@step
def tally_table(search: Any, parent: Any, frame: Any, later: int) -> int:
    """Add up the parent's columns from `later` on, as `tally_sparse` does."""
    indexes, touched, columns = ints(search.touched), parent.width - later, parent.columns
    for place in range(touched):
        indexes[place] = later + place
    if search.masked:
        touched = _only_open(search, parent, touched)
    row_utilities, adds = scratch(frame, 8 * frame.rows), not search.multiplies and not search.averages
    if adds:
        bases, masked = frame.bases, search.masked
        for row in range(0, frame.rows, LANES):
            row_utility = load(bases, row)
            for place in range(touched):
                index = indexes[place] if masked else later + place
                row_utility += positive(load(column_at(columns, index).address, row))
            store(row_utilities, row, row_utility)
    for place in range(touched):
        column, tally = column_at(columns, indexes[place]), tally_at(search.tallies, indexes[place])
        if search.multiplies:
            _tally_support(frame, column, tally, search.certain)
        if search.limited:
            _tally_gains(frame, column, tally)
        if adds:
            _tally_utility(frame, column, tally, row_utilities)
    search.effort += touched * (frame.rows // LANES + 4)
    return int(touched)


@step
def _only_open(search: Any, parent: Any, listed: int) -> int:
    indexes, touched = ints(search.touched), 0
    for place in range(listed):
        indexes[touched] = index = indexes[place]
        touched += is_open(search, parent, index)
    return touched


@step
def _tally_support(frame: Any, column: Any, tally: Any, certain: int) -> None:
    masks, bits = frame.masks, frame.held | column.bit
    sums = counts = zeros()
    for row in range(0, frame.rows, LANES):
        base = load(frame.bases, row)
        sums += where_held(masks, row, bits, base if certain else base * load(column.address, row))
        counts += where_held(masks, row, bits, load(frame.counts, row))
    tally.count = total(counts)
    tally.utility_bound = tally.sum = total(sums)


@step
def _tally_utility(frame: Any, column: Any, tally: Any, row_utilities: int) -> None:
    masks, bits = frame.masks, frame.held | column.bit
    sums = counts = utility_bound = zeros()
    for row in range(0, frame.rows, LANES):
        value = load(column.address, row)
        sums += where_held(masks, row, bits, load(frame.bases, row) + value)
        counts += where_held(masks, row, bits, load(frame.counts, row))
        utility_bound += where_held(masks, row, bits, positive(load(row_utilities, row) + negative(value)))
    tally.count, tally.sum, tally.utility_bound = total(counts), total(sums), total(utility_bound)


@step
def _tally_gains(frame: Any, column: Any, tally: Any) -> None:
    """The columns' gains bound an average well enough here, so the rows' own bounds are left open."""
    masks, bits = frame.masks, frame.held | column.bit
    sums = counts = prefix_utility = gain = zeros()
    for row in range(0, frame.rows, LANES):
        value = load(column.address, row)
        longer = where_held(masks, row, bits, load(frame.bases, row) + value)
        sums, prefix_utility = sums + longer, prefix_utility + positive(longer)
        counts += where_held(masks, row, bits, load(frame.counts, row))
        gain += where_held(masks, row, bits, positive(value))
    tally.count, tally.sum, tally.prefix_utility, tally.gain = (
        total(counts),
        total(sums),
        total(prefix_utility),
        total(gain),
    )
    tally.utility_bound = tally.largest_item = _OPEN


@step
def bound_table(frame: Any) -> None:
    """Tighten each column's bounds to the columns after it."""
    row_utilities, so_far, masks, rows = scratch(frame, 8 * frame.rows), frame.bases, frame.masks, frame.rows
    for index in range(frame.width - 1, -1, -1):
        column = column_at(frame.columns, index)
        bits, values, utility_bound = frame.held | column.bit, column.address, zeros()
        for row in range(0, rows, LANES):
            row_utility, value = load(so_far, row), load(values, row)
            utility_bound += where_held(masks, row, bits, positive(row_utility + value))
            store(row_utilities, row, row_utility + positive(value))
        column.utility_bound, so_far = total(utility_bound), row_utilities
