"""Closed patterns, by LCM's prefix-preserving closure extension.

Every closed pattern below a child holds the child's whole closure. So if the closure's other items are
all later columns, the search jumps straight to it. If one is not, the branch has no closed pattern that
passes: that item is an earlier column, whose own branch has them, or one that no pattern here may hold.
So each closed pattern is entered once and no other is, and one long basket costs one pattern.
"""

from typing import Any

from tidemine.common.compiled import step
from tidemine.search.bounds import border_for
from tidemine.search.closure import close_dense, close_sparse
from tidemine.search.columns import report, sort_entries
from tidemine.search.dense import add_column
from tidemine.search.memory import ints, longs, reals, scratch, take
from tidemine.search.pairs import add_item, may_join, shut
from tidemine.search.records import DENSE, column_at, sortable_at
from tidemine.search.simd import LANES, load, total, where_held, zeros
from tidemine.search.sparse import ProjectedRows


@step
def jump_to_closure(search: Any, parent: Any, frame: Any, projected: ProjectedRows, later: int) -> bool:
    """Make the frame's pattern its closure, and report that. False if the branch has nothing."""
    if parent.kind == DENSE:
        size = close_dense(search, frame)
    else:
        size = close_sparse(search, projected.origins, projected.rows, frame.length)
    if size > search.max_length:
        return False
    if size > frame.length:
        if not _extend_pattern(search, parent, frame, projected, later, size):
            return False
        _add_to_bases(search, parent, frame, projected, later)
    value, count = _totals(parent, frame, projected)
    if size and count >= search.min_count:
        report(search, frame, size, ints(frame.pattern)[size - 1], value, count, border_for(search, size))
    return True


@step
def _is_common(search: Any, parent: Any, index: int) -> bool:
    return bool(longs(search.common)[column_at(parent.columns, index).code] == search.common_mark)


@step
def _extend_pattern(
    search: Any, parent: Any, frame: Any, projected: ProjectedRows, later: int, size: int
) -> bool:
    """Add the later columns of the closure. False unless they may all join, and make up its `size`."""
    pattern = take(frame, 4 * size)
    entries, length = scratch(frame, 16 * size), frame.length
    is_dense = parent.kind == DENSE
    # Any one sparse row holds them all.
    start, stop = (later, parent.width) if is_dense else (ints(projected.starts)[0], ints(projected.stops)[0])
    for place in range(start, stop):
        index = place if is_dense else ints(parent.line_columns)[place]
        if _is_common(search, parent, index):
            item = column_at(parent.columns, index).code
            if not may_join(search, item):
                return False
            add_item(search, item)
            shut(search, index)
            entry, length = sortable_at(entries, length), length + 1
            entry.key, entry.tie = 0.0, item
    if length < size:
        return False
    for place in range(frame.length):
        entry = sortable_at(entries, place)
        entry.key, entry.tie = 0.0, ints(frame.pattern)[place]
    sort_entries(entries, size)
    for place in range(size):
        ints(pattern)[place] = sortable_at(entries, place).tie
    frame.pattern, frame.length = pattern, size
    return True


@step
def _add_to_bases(search: Any, parent: Any, frame: Any, projected: ProjectedRows, later: int) -> None:
    if search.certain:
        return
    if parent.kind == DENSE:
        for index in range(later, parent.width):
            if _is_common(search, parent, index):
                add_column(search, frame, frame.bases, column_at(parent.columns, index).address)
        return
    bases, values = reals(projected.bases), reals(parent.line_values)
    for row in range(projected.rows):
        for line in range(ints(projected.starts)[row], ints(projected.stops)[row]):
            if _is_common(search, parent, ints(parent.line_columns)[line]):
                bases[row] = bases[row] * values[line] if search.multiplies else bases[row] + values[line]


@step
def _totals(parent: Any, frame: Any, projected: ProjectedRows) -> tuple[float, int]:
    """The sum and the count of the frame's own pattern."""
    if parent.kind == DENSE:
        sums = counts = zeros()
        for row in range(0, frame.rows, LANES):
            sums += where_held(frame.masks, row, frame.held, load(frame.bases, row))
            counts += where_held(frame.masks, row, frame.held, load(frame.counts, row))
        return total(sums), int(total(counts))
    value = 0.0
    for row in range(projected.rows):
        value += reals(projected.bases)[row]
    return value, projected.rows
