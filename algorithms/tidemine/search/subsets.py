"""Subset frames: every row holds every column, as below an item that only one long basket has.

A pattern's utility is then a plain sum over its items, so nothing needs projecting. The best pattern
takes all the positive columns. Every other one toggles some columns out or in, and loses their absolute
values. Sets of toggles are tried cheapest first, in the order of counting in binary, so the best
patterns come early. A basket of n items thus costs n for each pattern found, where frames would hold n².
"""

from typing import Any

from tidemine.common.compiled import step
from tidemine.search.columns import has_room, should_flush, sort_entries
from tidemine.search.memory import ints, longs, reals, scratch, take
from tidemine.search.records import (
    DONE,
    OUTPUT_FULL,
    PAUSED,
    SUBSET_STATE,
    SUBSETS,
    column_at,
    sortable_at,
    subsets_at,
    tally_at,
)
from tidemine.search.sparse import ProjectedRows

_FEWEST_COLUMNS = 5
_STATE_BYTES = SUBSET_STATE.itemsize


@step
def suits_subsets(search: Any, rows: int, length: int, kept: int) -> bool:
    """Only plain utility qualifies, and only once no filter can reject a longer pattern."""
    if (
        kept < _FEWEST_COLUMNS
        or search.multiplies
        or search.averages
        or search.has_pairs
        or search.closed
        or search.guided
    ):
        return False
    if length < search.required_count or length + 2 < search.min_length or length + kept > search.max_length:
        return False
    for place in range(kept):  # noqa: SIM110 (Numba has no generator expressions.)
        if tally_at(search.tallies, ints(search.touched)[place]).count != rows:
            return False
    return True


@step
def subsets_bytes(items: int) -> int:
    return _STATE_BYTES + 48 * items


@step
def start_subsets(search: Any, parent: Any, frame: Any, projected: ProjectedRows, length: int) -> None:
    """List the pattern's items and the frame's columns in code order, and choose the best subset."""
    frame.kind, frame.next, frame.end = SUBSETS, 0, 1
    frame.bases = take(frame, _STATE_BYTES)
    state, size = subsets_at(frame.bases, 0), length + frame.width
    state.codes, state.chosen = take(frame, 4 * size), take(frame, 4 * size)
    state.values, state.totals = take(frame, 8 * size), take(frame, 8 * frame.width + 8)
    state.toggles, state.stack = take(frame, 4 * frame.width), take(frame, 4 * frame.width)
    state.size, state.count, state.shortest = size, projected.rows, length + 2
    state.depth, state.candidate = -1, 0

    entries = scratch(frame, 16 * size)
    for index in range(size):
        entry = sortable_at(entries, index)
        is_column = index < frame.width
        code = (
            column_at(frame.columns, index).code * search.spans
            if is_column
            else ints(frame.pattern)[index - frame.width]
        )
        entry.key, entry.tie, entry.index = 0.0, code, index
    sort_entries(entries, size)
    for place in range(size):
        entry = sortable_at(entries, place)
        ints(state.codes)[place], ints(state.chosen)[place], reals(state.values)[place] = entry.tie, 1, 0.0
        if entry.index < frame.width:
            column_at(frame.columns, entry.index).address = place

    state.base = 0.0
    for row in range(projected.rows):
        state.base += reals(projected.bases)[row]
        for line in range(ints(projected.starts)[row], ints(projected.stops)[row]):
            slot = ints(search.slots)[ints(parent.line_columns)[line]]
            if slot:
                reals(state.values)[column_at(frame.columns, slot - 1).address] += reals(parent.line_values)[
                    line
                ]
    _order_toggles(frame, state)


@step
def _order_toggles(frame: Any, state: Any) -> None:
    """Among equal costs, first those that leave the earlier names in the pattern, as they win ties."""
    entries = scratch(frame, 16 * frame.width)
    best, state.free_toggles = state.base, 0
    for index in range(frame.width):
        place, entry = column_at(frame.columns, index).address, sortable_at(entries, index)
        value = reals(state.values)[place]
        entry.key, entry.tie, entry.index = abs(value), -place if value > 0 else place, place
        ints(state.chosen)[place] = value > 0
        best += max(value, 0.0)
        state.free_toggles += value == 0
    sort_entries(entries, frame.width)
    for index in range(frame.width):
        ints(state.toggles)[index] = sortable_at(entries, index).index
    reals(state.totals)[0] = best + 1e-13 * (best - state.base)  # The margin covers rounded subtraction.


@step
def next_subsets(search: Any, frame: Any) -> int:
    """Go on reporting the subsets that pass. Returns why it stopped."""
    state = subsets_at(frame.bases, 0)
    toggles, stack, totals = ints(state.toggles), ints(state.stack), reals(state.totals)
    while search.effort < search.pause_at:
        if should_flush(search) or not has_room(search, 1, state.size):
            return OUTPUT_FULL
        depth = state.depth
        if depth >= 0:
            left = state.candidate < (stack[depth - 1] if depth else frame.width)
            total = totals[depth] - abs(reals(state.values)[toggles[state.candidate]]) if left else 0.0
            if total < search.floor:
                if depth == 0:
                    return DONE
                ints(state.chosen)[toggles[stack[depth - 1]]] ^= 1
                state.depth, state.candidate = depth - 1, stack[depth - 1] + 1
                continue
            ints(state.chosen)[toggles[state.candidate]] ^= 1
            stack[depth], totals[depth + 1] = state.candidate, total
        # Items worth nothing only lengthen a pattern, so one that has lost a tie gains nothing by them.
        state.depth, state.candidate = depth + 1, state.free_toggles if _report_chosen(search, state) else 0
    return PAUSED


@step
def _report_chosen(search: Any, state: Any) -> bool:
    """Report the chosen subset if it passes. True if it only ties with the border pattern, and loses."""
    offsets, found = longs(search.found_offsets), search.found
    codes, length, total = ints(search.found_codes + 4 * offsets[found]), 0, state.base
    for place in range(state.size):
        chosen = ints(state.chosen)[place]
        codes[length] = ints(state.codes)[place]
        length, total = length + chosen, total + chosen * reals(state.values)[place]
    search.effort += state.size
    if total < search.floor or length < state.shortest:
        return False
    if total < search.ceiling and _follows_last(search, codes, length):
        return True
    offsets[found + 1] = offsets[found] + length
    reals(search.found_sums)[found], longs(search.found_counts)[found] = total, state.count
    search.found = found + 1
    return False


@step
def _follows_last(search: Any, codes: Any, length: int) -> bool:
    if length != search.last_length:
        return bool(length > search.last_length)
    item_of, last = ints(search.item_of), ints(search.last_pattern)
    for place in range(length):
        if codes[place] != last[place]:
            item, rival = item_of[codes[place] // search.spans], item_of[last[place] // search.spans]
            if item != rival:
                return bool(item > rival)
    return False
