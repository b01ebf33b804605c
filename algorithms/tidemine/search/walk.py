"""The depth-first search: one loop over a stack of frames, which can stop between any two steps.

It grows patterns over projected databases, as EFIM does. Each frame holds the rows projected on one
pattern. Entering a child tallies the columns after it, which reports every pattern one item
longer. The child gets a frame of its own only if two or more columns can still help.
"""

from functools import cache
from typing import Any

import numpy as np

from tidemine.common.arrays import Array
from tidemine.common.compiled import kernel, step
from tidemine.search.bounds import border_for, can_pass, loses_ties, read_border
from tidemine.search.closed import jump_to_closure
from tidemine.search.columns import (
    arrange_columns,
    best_first,
    choose_columns,
    clear_tallies,
    has_room,
    insert,
    is_required,
    should_flush,
)
from tidemine.search.dense import narrow, tally_table
from tidemine.search.memory import ints, take
from tidemine.search.pairs import add_item, begin_step
from tidemine.search.projecting import bytes_to_tally, has_space, project
from tidemine.search.ranges import choose_ranges, is_range, range_code
from tidemine.search.records import (
    DENSE,
    DONE,
    INPUT,
    NEEDS_SPACE,
    OUTPUT_FULL,
    PAUSED,
    SEARCH,
    SUBSETS,
    column_at,
    frame_at,
)
from tidemine.search.sparse import (
    ProjectedRows,
    select_projected,
)
from tidemine.search.subsets import next_subsets
from tidemine.search.tallying import tally_sparse

_LEAF, _ENTERED = -1, -2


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
        read_border(search)
        if parent.kind == SUBSETS:
            outcome = next_subsets(search, parent)
            if outcome != DONE:
                return outcome
            parent.next = parent.end
            continue
        outcome = _try_child(search, parent, frame_at(search.frames, search.depth + 1))
        if outcome >= 0:
            return outcome
        if search.tallied:  # The border rose past a step that had been interrupted.
            _end_step(search)
        parent.next += parent.stride
        search.depth += outcome == _ENTERED
    return DONE


@step
def _try_child(search: Any, parent: Any, frame: Any) -> int:
    """Enter the parent's next child, unless its bounds rule it out."""
    frame.length = length = 0 if parent.kind == INPUT else parent.length + 1
    more = 1 - search.closed  # The child itself is already reported, unless only closed patterns are.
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
        if not can_pass(search, bounds, length, more, border_for(search, length + more)):
            return _LEAF
        if length <= search.required_count and not is_required(
            search, column_at(parent.columns, first).code, length
        ):
            return _LEAF

    patterns, longest = (
        (1, search.max_length) if search.closed else (max(parent.width, search.spans), length + 1)
    )
    if should_flush(search) or not has_room(search, patterns, longest):
        return OUTPUT_FULL
    frame.free, frame.limit = parent.free, parent.limit
    if not has_space(search, frame, parent, bytes_to_tally(search, parent, first, last, length)):
        return NEEDS_SPACE

    frame.pattern = take(frame, 4 * length)
    if parent.kind != INPUT:
        insert(parent.pattern, length - 1, range_code(search, parent, first, last), frame.pattern, 0)
        only_ties = search.ceiling > search.floor and not can_pass(search, bounds, length, 1, search.ceiling)
        if only_ties and more and loses_ties(search, parent, frame.pattern, length, last + 1, bounds):
            return _LEAF
    return _enter(search, parent, frame, first, last)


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
def _enter(search: Any, parent: Any, frame: Any, first: int, last: int) -> int:
    """Tally the child's extensions and report those that pass. Project it, if longer ones may pass too."""
    found = search.found
    if parent.kind == DENSE:
        projected = ProjectedRows(0, 0, 0, 0, 0, 0)
        narrow(search, parent, frame, first)
    else:
        projected = select_projected(search, parent, frame, first, last, frame.length)
    if search.has_pairs or search.closed:
        begin_step(search)
        if parent.kind != INPUT:
            add_item(search, ints(search.item_of)[column_at(parent.columns, first).code])
        if search.closed and not jump_to_closure(search, parent, frame, projected, first + 1):
            return _LEAF
    length = frame.length
    if parent.kind == DENSE:
        search.tallied = tally_table(search, parent, frame, first + 1)
    elif not search.tallied:
        search.tallied = tally_sparse(search, parent, projected)
    if search.spans > 1:
        kept = choose_ranges(search, parent, frame, projected, length + 1, search.tallied)
        if kept < 0:
            return PAUSED if has_room(search, search.spans, length + 1) else OUTPUT_FULL
    else:
        kept = choose_columns(search, parent, frame, length + 1, search.tallied)

    outcome = _LEAF
    fewest = max(2 - search.closed, search.min_length - length)
    if kept >= fewest and length + 2 - search.closed <= search.max_length:
        arrange_columns(search, parent, frame, length + 1, kept)
        frame.next, frame.end, frame.stride = 0, (kept - fewest + 1) * search.spans, 1
        outcome = _ENTERED
        if not project(search, parent, frame, projected):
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
