"""Build a dense frame's table. Rows that hold the same columns become one: EFIM's transaction merging.

Merged rows stay together in every extension, so their utilities simply add. Rows with probabilities
never merge. A row with fewer than two columns is dropped: its patterns are already reported.
Closed patterns are reported a level later, so for them only an empty row is dropped.
"""

from typing import Any, NamedTuple

from tidemine.common.compiled import step
from tidemine.search.closure import add_lacks
from tidemine.search.memory import ints, longs, reals, scratch, take
from tidemine.search.records import DENSE, column_at
from tidemine.search.simd import LANES, store, zeros
from tidemine.search.sparse import ProjectedRows

_WIDEST = 64
_MOST_CELLS_A_LINE = 8
_FEW_ROWS, _FEW_COLUMNS = 16, 5
_DROPPED_COLUMNS = 3
"""Once this many columns have gone since the last merge, many rows are alike again."""
_SCATTER = 0x9E3779B97F4A7C15 - (1 << 64)


class _Merge(NamedTuple):
    """Of the `rows` that stay, the old and the new place of each (addresses)."""

    rows: int
    sources: int
    targets: int


@step
def table_bytes(rows: int, width: int) -> int:
    return (rows + LANES) * (8 * width + 64)


@step
def suits_table(rows: int, width: int, lines: int) -> bool:
    return width <= _WIDEST and rows * width <= _MOST_CELLS_A_LINE * lines


@step
def table_from_sparse(search: Any, parent: Any, frame: Any, projected: ProjectedRows) -> None:
    columns, values, slots = ints(parent.line_columns), reals(parent.line_values), ints(search.slots)
    masks = take(frame, 8 * projected.rows)
    for row in range(projected.rows):
        mask = 0
        for line in range(ints(projected.starts)[row], ints(projected.stops)[row]):
            slot = slots[columns[line]]
            mask |= (slot != 0) << ((slot - 1) & 63)
        longs(masks)[row] = mask
    merge = _merge_rows(search, frame, masks, projected.rows, 0, -1)
    # Lines of dropped columns land in slot 0, a spare column, which saves a branch on each line.
    cells = _zeroed(frame, 0 if search.certain else frame.width + 1)
    frame.lacks = _zeroed(frame, frame.lack_words)
    rows, words = frame.rows, scratch(frame, 8 * frame.lack_words)
    for place in range(frame.width):
        column = column_at(frame.columns, place)
        column.bit, column.address = 1 << place, cells + 8 * rows * (place + 1)
    for index in range(merge.rows):
        source, target = ints(merge.sources)[index], ints(merge.targets)[index]
        reals(frame.bases)[target] += reals(projected.bases)[source]
        reals(frame.counts)[target] += 1
        if search.closed:
            add_lacks(search, frame, ints(projected.origins)[source], target, words)
        if not search.certain:
            for line in range(ints(projected.starts)[source], ints(projected.stops)[source]):
                reals(cells)[slots[columns[line]] * rows + target] += values[line]


@step
def worth_shrinking(search: Any, frame: Any) -> bool:
    """A new table costs a few scalar steps a cell, so it needs a large subtree and fewer rows to pay."""
    if frame.rows <= _FEW_ROWS or frame.width <= _FEW_COLUMNS:
        return False
    if (search.certain or not search.multiplies) and frame.merged_width - frame.width >= _DROPPED_COLUMNS:
        return True
    holding = 0
    for row in range(frame.rows):
        holding += longs(frame.masks)[row] & frame.held == frame.held
    return bool(3 * holding < 2 * frame.rows)


@step
def shrink_table(search: Any, frame: Any) -> None:
    bases, counts, lacks, rows, kept = frame.bases, frame.counts, frame.lacks, frame.rows, 0
    for place in range(frame.width):
        kept |= column_at(frame.columns, place).bit
    merge = _merge_rows(search, frame, frame.masks, frame.rows, frame.held, kept)
    _add_two(merge, bases, counts, frame.bases, frame.counts)
    frame.lacks = _zeroed(frame, frame.lack_words)
    for word in range(frame.lack_words):
        old, new = longs(lacks + 8 * rows * word), longs(frame.lacks + 8 * frame.rows * word)
        for index in range(merge.rows):
            new[ints(merge.targets)[index]] |= old[ints(merge.sources)[index]]
    if not search.certain:
        _add_columns(merge, frame)


@step
def _add_columns(merge: _Merge, frame: Any) -> None:
    """Up to four at a time, which reads the rows' places once for all of them."""
    size, last = 8 * frame.rows, frame.width - 1
    cells = _zeroed(frame, (frame.width + 1) & -2)
    place = 0
    while place < frame.width:
        one, two = (
            column_at(frame.columns, place).address,
            column_at(frame.columns, min(place + 1, last)).address,
        )
        new = cells + size * place
        if place + 2 > last:
            _add_two(merge, one, two, new, new + size)
            break
        three, four = (
            column_at(frame.columns, place + 2).address,
            column_at(frame.columns, min(place + 3, last)).address,
        )
        for index in range(merge.rows):
            source, target = ints(merge.sources)[index], ints(merge.targets)[index]
            values = reals(one)[source], reals(two)[source], reals(three)[source], reals(four)[source]
            reals(new)[target] += values[0]
            reals(new + size)[target] += values[1]
            reals(new + 2 * size)[target] += values[2]
            reals(new + 3 * size)[target] += values[3]
        place += 4
    for place in range(frame.width):
        column_at(frame.columns, place).address = cells + size * place


@step
def _merge_rows(search: Any, frame: Any, old_masks: int, old_rows: int, held: int, kept: int) -> _Merge:
    """Give the frame its new masks, and bases and counts of zero."""
    sources, targets = take(frame, 4 * old_rows + 4), take(frame, 4 * old_rows)
    staying, borrow = 0, 1 - search.closed  # Subtracting 1 from a mask clears its lowest bit.
    for row in range(old_rows):
        mask = longs(old_masks)[row]
        ints(sources)[staying] = row
        staying += (mask & held == held) & ((mask & kept) & ((mask & kept) - borrow) != 0)
    frame.masks = take(frame, 8 * (staying + LANES))
    masks, bits = longs(frame.masks), 4
    merges = search.certain or not search.multiplies
    while merges and 1 << bits < 3 * staying:
        bits += 1
    places = ints(scratch(frame, 4 << bits))  # A hash table from each mask to its new row.
    for slot in range(1 << bits):
        places[slot] = -1
    rows = 0
    for index in range(staying):
        masks[rows] = mask = longs(old_masks)[ints(sources)[index]] & kept
        target = rows
        if merges:
            slot = (mask * _SCATTER >> (64 - bits)) & ((1 << bits) - 1)
            while places[slot] >= 0 and masks[places[slot]] != mask:
                slot = (slot + 1) & ((1 << bits) - 1)
            places[slot] = target = rows if places[slot] < 0 else places[slot]
        ints(targets)[index] = target
        rows += target == rows
    store(frame.masks, rows, zeros())
    frame.kind, frame.rows, frame.held, frame.merged_width = (
        DENSE,
        (rows + LANES - 1) & -LANES,
        0,
        frame.width,
    )
    frame.bases, frame.counts = _zeroed(frame, 1), _zeroed(frame, 1)
    search.effort += staying * frame.width
    return _Merge(staying, sources, targets)


@step
def _zeroed(frame: Any, columns: int) -> int:
    address = take(frame, 8 * frame.rows * columns)
    for row in range(0, frame.rows * columns, LANES):
        store(address, row, zeros())
    return address


@step
def _add_two(merge: _Merge, one: int, other: int, new_one: int, new_other: int) -> None:
    for index in range(merge.rows):
        source, target = ints(merge.sources)[index], ints(merge.targets)[index]
        reals(new_one)[target] += reals(one)[source]
        reals(new_other)[target] += reals(other)[source]
