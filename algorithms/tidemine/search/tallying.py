"""One pass over a pattern's sparse rows, which adds up all its extensions at once."""

from typing import Any

from tidemine.common.compiled import step
from tidemine.search.memory import ints, reals
from tidemine.search.pairs import NO_GROUP, is_open
from tidemine.search.records import tally_at
from tidemine.search.simd import prefetch
from tidemine.search.sparse import ProjectedRows

_AHEAD = 8


@step
def tally_sparse(search: Any, parent: Any, projected: ProjectedRows) -> int:
    """Add up the projected rows' columns. Lists those met in `search.touched`, and returns how many."""
    if search.masked:
        return _tally_open_columns(search, parent, projected)
    columns, values, indexes = ints(parent.line_columns), reals(parent.line_values), ints(search.touched)
    tallies, multiplies, limited = search.tallies, search.multiplies, search.limited
    lines = touched = 0
    for row in range(projected.rows):
        start, stop, base = _row(parent, projected, row)
        lines += stop - start
        row_utility, largest_item = base, 0.0
        if not multiplies:
            for line in range(start, stop):
                row_utility += max(values[line], 0.0)
                largest_item = max(largest_item, values[line])
        for line in range(start, stop):
            column, value = columns[line], values[line]
            tally = tally_at(tallies, column)
            indexes[touched] = column
            touched += tally.count == 0
            _add_line(tally, base, value, row_utility + min(value, 0.0), largest_item, multiplies, limited)
    search.effort += 2 * lines
    return touched


@step
def _tally_open_columns(search: Any, parent: Any, projected: ProjectedRows) -> int:
    """The same for the columns that may still join. A row's bound takes only the best item of each group."""
    columns, values, indexes = ints(parent.line_columns), reals(parent.line_values), ints(search.touched)
    open_lines, groups, best = ints(search.open_lines), ints(search.column_groups), reals(search.group_best)
    touched = 0
    for row in range(projected.rows):
        start, stop, base = _row(parent, projected, row)
        search.effort += stop - start
        count = 0
        for line in range(start, stop):
            open_lines[count] = line
            count += is_open(search, parent, columns[line])
        row_utility, largest_item = base, 0.0
        for place in range(count):
            value = max(values[open_lines[place]], 0.0)
            largest_item = max(largest_item, value)
            group = groups[columns[open_lines[place]]] if search.groups else NO_GROUP
            if group == NO_GROUP:
                row_utility += value
            elif value > best[group]:
                row_utility, best[group] = row_utility + (value - best[group]), value
        for place in range(count):
            column, value = columns[open_lines[place]], values[open_lines[place]]
            group = groups[column] if search.groups else NO_GROUP
            # The margin covers the rounding of this subtraction.
            change = min(value, 0.0) if group == NO_GROUP else value - best[group] * (1 - 1e-15)
            tally = tally_at(search.tallies, column)
            indexes[touched] = column
            touched += tally.count == 0
            _add_line(
                tally, base, value, row_utility + change, largest_item, search.multiplies, search.limited
            )
        for place in range(count if search.groups else 0):
            best[max(groups[columns[open_lines[place]]], 0)] = 0.0
    return touched


@step
def _add_line(
    tally: Any, base: float, value: float, bound: float, largest_item: float, multiplies: int, limited: int
) -> None:
    tally.count += 1
    if multiplies:
        tally.utility_bound = tally.sum = tally.sum + base * value
        return
    tally.sum += base + value
    tally.utility_bound += max(bound, 0.0)
    if limited:
        tally.prefix_utility += max(base + value, 0.0)
        tally.largest_item += largest_item
        tally.gain += max(value, 0.0)


@step
def _row(parent: Any, projected: ProjectedRows, row: int) -> tuple[int, int, float]:
    """A row's lines and base. Rows lie far apart, so this also starts to fetch a later one from memory."""
    line = ints(projected.starts)[min(row + _AHEAD, projected.rows - 1)]
    prefetch(parent.line_columns + 4 * line)
    prefetch(parent.line_values + 8 * line)
    prefetch(parent.line_values + 8 * line + 64)
    return ints(projected.starts)[row], ints(projected.stops)[row], reals(projected.bases)[row]
