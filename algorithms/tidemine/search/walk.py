"""The depth-first search: one loop over a stack of frames, which can stop between any two steps.

It grows patterns over projected databases, as EFIM does. Frame d + 1 holds the rows projected on a
pattern of d items. Entering a child tallies the columns after it, which reports every pattern one item
longer. The child gets a frame of its own only if two or more columns can still help.
"""

from functools import cache
from typing import Any

import numpy as np

from tidemine.common.arrays import Array
from tidemine.common.compiled import kernel, step
from tidemine.search.bounds import border_for, can_pass, loses_ties
from tidemine.search.columns import (
    arrange_columns,
    best_first,
    choose_columns,
    clear_tallies,
    has_room,
    insert,
    is_required,
)
from tidemine.search.dense import bound_table, narrow, tally_table
from tidemine.search.memory import BLOCK_OVERHEAD, ints, take
from tidemine.search.ranges import choose_ranges, is_range, range_code
from tidemine.search.records import (
    COLUMN,
    DENSE,
    DONE,
    INPUT,
    NEEDS_SPACE,
    OUTPUT_FULL,
    PAUSED,
    SEARCH,
    SUBSETS,
    border_at,
    column_at,
    frame_at,
    tally_at,
)
from tidemine.search.sparse import (
    ProjectedRows,
    count_occurrences,
    end_words,
    project_sparse,
    select_projected,
    sparse_bytes,
    tally_sparse,
)
from tidemine.search.subsets import next_subsets, start_subsets, subsets_bytes, suits_subsets
from tidemine.search.table import shrink_table, suits_table, table_bytes, table_from_sparse, worth_shrinking

_LEAF, _ENTERED = -1, -2
_COLUMN_BYTES = COLUMN.itemsize
_PADDING = 32 * BLOCK_OVERHEAD
"""One step takes fewer than 32 blocks."""


@cache
def compile_walk() -> None:
    """Compile the kernel, or load it."""
    finished = np.zeros(1, SEARCH)
    finished["depth"] = -1
    walk(finished)


@kernel
def walk(state: Array) -> int:
    """Go on with the search in `state` until it ends or needs Python. Returns why it stopped."""
    search = state[0]
    while search.depth >= 0:
        parent = frame_at(search.frames, search.depth)
        if parent.next >= parent.end:
            search.depth -= 1
            continue
        if search.effort >= search.pause_at:
            return PAUSED
        border = border_at(search.border, 0)
        search.floor, search.ceiling = border.floor, border.ceiling
        search.last_pattern, search.last_length = border.pattern, border.length
        search.rises = border.rises
        if parent.kind == SUBSETS:
            outcome = next_subsets(search, parent)
            if outcome != DONE:
                return outcome
            parent.next = parent.end
            continue
        outcome = _try_child(search, parent, frame_at(search.frames, search.depth + 1), search.depth)
        if outcome >= 0:
            return outcome
        if search.tallied:  # The border rose past a step that had been interrupted.
            _end_step(search)
        parent.next += parent.stride
        search.depth += outcome == _ENTERED
    return DONE


@step
def _try_child(search: Any, parent: Any, frame: Any, length: int) -> int:
    """Enter the parent's next child, a pattern of `length` items, unless its bounds rule it out."""
    first = last = 0
    if parent.kind != INPUT:
        turn, further = divmod(parent.next, search.spans) if search.spans > 1 else (parent.next, 0)
        first = column_at(parent.columns, turn).turn
        last = first + further
        if further and not is_range(search, parent, first, last):
            # No wider range starts here either.
            parent.next += (search.spans - 1 - further) // parent.stride * parent.stride
            return _LEAF
    bounds = _bounds_of(parent, first, last)
    search.effort += 1 + last - first
    if parent.kind != INPUT:
        if not can_pass(search, bounds, length, 1, border_for(search, length + 1)):
            return _LEAF
        if length <= search.required_count and not is_required(
            search, column_at(parent.columns, first).code, length
        ):
            return _LEAF

    if search.found >= search.quota or not has_room(search, max(parent.width, search.spans), length + 1):
        return OUTPUT_FULL
    frame.free, frame.limit = parent.free, parent.limit
    if not _has_space(search, frame, parent, _bytes_to_tally(search, parent, first, last, length)):
        return NEEDS_SPACE

    frame.pattern = take(frame, 4 * length)
    if parent.kind != INPUT:
        insert(parent.pattern, length - 1, range_code(search, parent, first, last), frame.pattern, 0)
        only_ties = search.ceiling > search.floor and not can_pass(search, bounds, length, 1, search.ceiling)
        if only_ties and loses_ties(search, parent, frame.pattern, length, last + 1, bounds):
            return _LEAF
    return _enter(search, parent, frame, first, last, length)


@step
def _bounds_of(parent: Any, first: int, last: int) -> Any:
    utility_bound = prefix_utility = largest_item = 0.0
    for index in range(first, last + 1):
        column = column_at(parent.columns, index)
        utility_bound, prefix_utility, largest_item = (
            utility_bound + column.utility_bound,
            prefix_utility + column.prefix_utility,
            largest_item + column.largest_item,
        )
    return utility_bound, prefix_utility, largest_item, column_at(parent.columns, last).excess


@step
def _bytes_to_tally(search: Any, parent: Any, first: int, last: int, length: int) -> int:
    words = end_words(search, length)
    size: int = 4 * length + (parent.width + 1) * (_COLUMN_BYTES + 16 + 8 * words)
    if parent.kind == DENSE:
        return size + table_bytes(parent.rows, parent.width + 2)
    return size + count_occurrences(parent, first, last) * (16 + 8 * words)


@step
def _has_space(search: Any, frame: Any, parent: Any, size: int) -> bool:
    search.wanted_space = frame.free - parent.free + size + _PADDING
    return bool(frame.free + size + _PADDING <= frame.limit)


@step
def _enter(search: Any, parent: Any, frame: Any, first: int, last: int, length: int) -> int:
    """Tally the child's extensions and report those that pass. Project it, if longer ones may pass too."""
    found = search.found
    if parent.kind == DENSE:
        projected = ProjectedRows(0, 0, 0, 0, 0)
        narrow(search, parent, frame, first)
        search.tallied = tally_table(search, parent, frame, first + 1)
    else:
        projected = select_projected(search, parent, frame, first, last, length)
        if not search.tallied:
            search.tallied = tally_sparse(search, parent, projected)
    if search.spans > 1:
        kept = choose_ranges(search, parent, frame, projected, length + 1, search.tallied)
        if kept < 0:
            return PAUSED if has_room(search, search.spans, length + 1) else OUTPUT_FULL
    else:
        kept = choose_columns(search, parent, frame, length + 1, search.tallied)

    outcome = _LEAF
    fewest = max(2, search.min_length - length)
    if kept >= fewest and length + 2 <= search.max_length:
        arrange_columns(search, parent, frame, length + 1, kept)
        frame.next, frame.end, frame.stride = 0, (kept - fewest + 1) * search.spans, 1
        outcome = _ENTERED
        if not _project(search, parent, frame, projected, length):
            if search.spans > 1:
                return NEEDS_SPACE  # Its ranges stay reported, and the step goes on after them.
            search.found, outcome = found, NEEDS_SPACE
        elif search.rises and frame.kind != SUBSETS:
            best_first(search, frame, kept - fewest + 1)
    _end_step(search)
    return outcome


@step
def _end_step(search: Any) -> None:
    clear_tallies(search, search.tallied)
    search.tallied = search.resume_at = 0


@step
def _project(search: Any, parent: Any, frame: Any, projected: ProjectedRows, length: int) -> bool:
    """Give the frame its rows, in the form that suits them. False if there is no space for them."""
    if parent.kind == DENSE:
        if worth_shrinking(search, frame):
            shrink_table(search, frame)
    elif suits_subsets(search, projected.rows, length, frame.width):
        if not _has_space(search, frame, parent, subsets_bytes(length + frame.width)):
            return False
        start_subsets(search, parent, frame, projected, length)
    else:
        lines, words = 0, end_words(search, length)
        for place in range(frame.width):
            lines += tally_at(search.tallies, ints(search.touched)[place]).count
        dense = search.spans == 1 and suits_table(projected.rows, frame.width, lines)
        size = (
            table_bytes(projected.rows, frame.width + 2)
            if dense
            else sparse_bytes(projected.rows, lines, words)
        )
        if not _has_space(search, frame, parent, size + 16 * frame.width):
            return False
        if dense:
            table_from_sparse(search, parent, frame, projected)
        else:
            project_sparse(search, parent, frame, projected, lines, words)
    if frame.kind == DENSE and not search.multiplies and not search.averages:
        bound_table(frame)
    return True
