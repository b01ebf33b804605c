"""Sparse frames: each row lists its lines in column order, and each column lists where it occurs.

A child's projected rows are the suffixes of the rows in which its column occurs (a pseudo-projection).
So going down copies nothing until some columns have shown that they are worth it.
"""

from typing import Any, NamedTuple

from tidemine.common.compiled import step
from tidemine.search.memory import ints, longs, reals, scratch, take
from tidemine.search.records import INPUT, SPARSE, column_at, tally_at
from tidemine.search.simd import prefetch

_AHEAD = 8
_CHUNK_LINES = 1 << 16


class ProjectedRows(NamedTuple):
    """The rows below a pattern, as runs of its parent's lines. All but `rows` are addresses."""

    rows: int
    starts: int
    stops: int
    bases: int
    ends: int
    origins: int


@step
def end_words(search: Any, length: int) -> int:
    """With ranges, a row has two bits for each item of the pattern: it is at the low end, the high end."""
    return (length + 31) // 32 if search.spans > 1 else 0


@step
def count_occurrences(parent: Any, first: int, last: int) -> int:
    if parent.kind == INPUT:
        return int(parent.rows)
    return int(column_at(parent.columns, last + 1).address - column_at(parent.columns, first).address)


@step
def select_projected(
    search: Any, parent: Any, frame: Any, first: int, last: int, length: int
) -> ProjectedRows:
    """The rows that hold one of the columns `first` to `last`, the pattern's `length`th item."""
    most, words = count_occurrences(parent, first, last), end_words(search, length)
    if parent.kind == INPUT:
        bases = parent.bases
        if search.closed:  # The jump to a closure changes them.
            bases = take(frame, 8 * most)
            for row in range(most):
                reals(bases)[row] = reals(parent.bases)[row]
        return ProjectedRows(most, parent.starts, parent.starts + 4, bases, 0, parent.origins)
    starts, stops, bases = take(frame, 4 * most), take(frame, 4 * most), take(frame, 8 * most)
    ends, origins = take(frame, 8 * most * words), take(frame, 4 * most * search.closed)
    occurrences = ints(parent.occurrences + 8 * column_at(parent.columns, first).address)
    # A closure needs every row. Otherwise a row that is too short for any extension is dropped.
    shortest, rows = 0 if search.closed else max(1, search.min_length - length), 0
    for occurrence in range(most):
        ahead = 2 * min(occurrence + 2 * _AHEAD, most - 1)
        prefetch(parent.line_values + 8 * occurrences[ahead + 1])
        row, line = occurrences[2 * occurrence], occurrences[2 * occurrence + 1]
        base, value = reals(parent.bases)[row], reals(parent.line_values)[line]
        stop = ints(parent.starts)[row + 1]
        ints(starts)[rows], ints(stops)[rows] = line + 1, stop
        reals(bases)[rows] = base * value if search.multiplies else base + value
        if search.closed:
            ints(origins)[rows] = ints(parent.origins)[row]
        if words:
            column, inherited = ints(parent.line_columns)[line], end_words(search, length - 1)
            bits = longs(ends + 8 * rows * words)
            bits[words - 1] = 0
            for word in range(inherited):
                bits[word] = longs(parent.ends)[row * inherited + word]
            bits[words - 1] |= ((column == first) + 2 * (column == last)) << (2 * ((length - 1) % 32))
        rows += stop - line > shortest
    return ProjectedRows(rows, starts, stops, bases, ends, origins)


@step
def sparse_bytes(rows: int, lines: int, words: int) -> int:
    return 20 * lines + (32 + 8 * words) * rows


@step
def project_sparse(
    search: Any, parent: Any, frame: Any, projected: ProjectedRows, lines: int, words: int
) -> None:
    """Copy the kept lines of the rows into the frame: first to their columns, and from there to rows.

    That jumps from row to row, so it takes as many rows at a time as stay in the processor's cache.
    """
    frame.kind, frame.origins = SPARSE, projected.origins
    frame.occurrences = take(frame, 8 * lines)
    frame.line_columns, frame.line_values = take(frame, 4 * lines), take(frame, 8 * lines)
    frame.starts, frame.bases = take(frame, 4 * projected.rows + 4), take(frame, 8 * projected.rows)
    frame.ends = take(frame, 8 * projected.rows * words)
    # How far each column is filled in, and then two numbers for each row of a chunk (see `_fill_rows`).
    filled, start = scratch(frame, 8 * frame.width + 16 * projected.rows), 0
    for place in range(frame.width):
        column = column_at(frame.columns, place)
        column.address = column.bit = ints(filled)[place] = start  # `bit` serves as the cursor here.
        start += tally_at(search.tallies, ints(search.touched)[place]).count
        if not search.multiplies:
            column.utility_bound = column.prefix_utility = column.largest_item = 0.0
    column_at(frame.columns, frame.width).address = start
    for word in range(projected.rows * words):
        longs(frame.ends)[word] = longs(projected.ends)[word]
    frame.rows, ints(frame.starts)[projected.rows] = projected.rows, lines
    first = copied = 0
    while first < projected.rows:
        stop, copied = _list_occurrences(search, parent, frame, projected, first, copied)
        _fill_rows(search, parent, frame, filled, first, stop)
        first = stop


@step
def _list_occurrences(
    search: Any, parent: Any, frame: Any, projected: ProjectedRows, row: int, lines: int
) -> Any:
    """List a chunk's (row, line of the parent) by column, and leave in `starts` where each row stops."""
    sources, occurrences = ints(parent.line_columns), ints(frame.occurrences)
    slots, columns, most = ints(search.slots), frame.columns, lines + max(_CHUNK_LINES, 8 * frame.width)
    while row < projected.rows and lines < most:
        for line in range(ints(projected.starts)[row], ints(projected.stops)[row]):
            slot = slots[sources[line]]
            if slot:
                column = column_at(columns, slot - 1)
                occurrences[2 * column.bit], occurrences[2 * column.bit + 1] = row, line
                column.bit += 1
                lines += 1
        ints(frame.starts)[row] = lines
        reals(frame.bases)[row] = reals(projected.bases)[row]
        row += 1
    return row, lines


@step
def _fill_rows(search: Any, parent: Any, frame: Any, notes: int, first: int, stop: int) -> None:
    """Fill the rows from their ends, which also shows what each column has after it: its bounds."""
    occurrences, cursors, bases = ints(frame.occurrences), ints(frame.starts), reals(frame.bases)
    columns, values, sources = ints(frame.line_columns), reals(frame.line_values), reals(parent.line_values)
    filled = ints(notes)
    after = reals(notes + 8 * frame.width)  # Each row's remaining utility, and its largest remaining item.
    for index in range(2 * (stop - first)):
        after[index] = 0.0
    for place in range(frame.width - 1, -1, -1):
        column = column_at(frame.columns, place)
        utility_bound = prefix_utility = largest_item = 0.0
        for occurrence in range(filled[place], column.bit):
            row, value = occurrences[2 * occurrence], sources[occurrences[2 * occurrence + 1]]
            cursors[row] = occurrences[2 * occurrence + 1] = line = cursors[row] - 1
            columns[line], values[line], at = place, value, 2 * (row - first)
            utility_bound += max(bases[row] + value + after[at], 0.0)
            prefix_utility += max(bases[row] + value, 0.0)
            largest_item += after[at + 1]
            after[at] += max(value, 0.0)
            after[at + 1] = max(after[at + 1], value)
        filled[place] = column.bit
        if not search.multiplies:
            column.utility_bound += utility_bound
            column.prefix_utility += prefix_utility
            column.largest_item += largest_item
