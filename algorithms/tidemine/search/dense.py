"""Dense frames: at most 64 columns, each an array of values, and a mask of columns for each row.

A child shares its parent's table and only asks for one more bit, so tallying a column is a few
vector instructions for each eight rows. `table` makes a smaller table when that pays.
"""

from typing import Any

from tidemine.compiled import step
from tidemine.search.lanes import LANES, load, negative, positive, store, total, where_held, zeros
from tidemine.search.memory import ints, take
from tidemine.search.records import DENSE, column_at, tally_at


@step
def narrow(search: Any, parent: Any, frame: Any, index: int) -> None:
    """Make the frame the parent's table with one more column in the pattern."""
    column = column_at(parent.columns, index)
    frame.kind, frame.rows, frame.masks, frame.counts = DENSE, parent.rows, parent.masks, parent.counts
    frame.held, frame.merged_width = parent.held | column.bit, parent.merged_width
    if search.certain:
        frame.bases = parent.bases
        return
    frame.bases = bases = take(frame, 8 * frame.rows)
    inherited, values, multiplies = parent.bases, column.address, search.multiplies
    for row in range(0, frame.rows, LANES):
        base, value = load(inherited, row), load(values, row)
        store(bases, row, base * value if multiplies else base + value)


@step
def tally_table(search: Any, parent: Any, frame: Any, later: int) -> int:
    """Add up the parent's columns from `later` on, as `tally_tails` does."""
    wholes = frame.free
    if not search.multiplies:
        for row in range(0, frame.rows, LANES):
            whole = load(frame.bases, row)
            for index in range(later, parent.width):
                whole += positive(load(column_at(parent.columns, index).address, row))
            store(wholes, row, whole)
    for index in range(later, parent.width):
        ints(search.touched)[index - later] = index
        column, tally = column_at(parent.columns, index), tally_at(search.tallies, index)
        if search.multiplies:
            _tally_support(frame, column, tally, search.certain)
        else:
            _tally_utility(frame, column, tally, wholes)
            if search.limited:
                _tally_limits(frame, column, tally)
    search.effort += (parent.width - later) * (frame.rows // LANES + 4)
    return int(parent.width - later)


@step
def _tally_support(frame: Any, column: Any, tally: Any, certain: int) -> None:
    masks, bits = frame.masks, frame.held | column.bit
    sums = counts = zeros()
    for row in range(0, frame.rows, LANES):
        base = load(frame.bases, row)
        sums += where_held(masks, row, bits, base if certain else base * load(column.address, row))
        counts += where_held(masks, row, bits, load(frame.counts, row))
    tally.count = total(counts)
    tally.reach = tally.sum = total(sums)


@step
def _tally_utility(frame: Any, column: Any, tally: Any, wholes: int) -> None:
    masks, bits = frame.masks, frame.held | column.bit
    sums = counts = reach = zeros()
    for row in range(0, frame.rows, LANES):
        value = load(column.address, row)
        sums += where_held(masks, row, bits, load(frame.bases, row) + value)
        counts += where_held(masks, row, bits, load(frame.counts, row))
        reach += where_held(masks, row, bits, positive(load(wholes, row) + negative(value)))
    tally.count, tally.sum, tally.reach = total(counts), total(sums), total(reach)


@step
def _tally_limits(frame: Any, column: Any, tally: Any) -> None:
    masks, bits = frame.masks, frame.held | column.bit
    hope = gain = zeros()
    for row in range(0, frame.rows, LANES):
        value = load(column.address, row)
        hope += where_held(masks, row, bits, positive(load(frame.bases, row) + value))
        gain += where_held(masks, row, bits, positive(value))
    tally.hope, tally.gain, tally.peak = total(hope), total(gain), 1e300


@step
def bound_table(search: Any, frame: Any) -> None:
    """Tighten each column's bounds to the columns after it."""
    wholes, sofar, masks, rows = frame.free, frame.bases, frame.masks, frame.rows
    peak = 0.0
    for index in range(frame.width - 1, -1, -1):
        column = column_at(frame.columns, index)
        bits, values, reach = frame.held | column.bit, column.address, zeros()
        for row in range(0, rows, LANES):
            whole, value = load(sofar, row), load(values, row)
            reach += where_held(masks, row, bits, positive(whole + value))
            store(wholes, row, whole + positive(value))
        column.reach, column.peak, sofar = total(reach), min(column.peak, peak), wholes
        peak = max(peak, tally_at(search.tallies, ints(search.touched)[index]).gain)
