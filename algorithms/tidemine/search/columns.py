"""From the tallies below a pattern: the patterns found, and the columns that stay, in search order."""

from typing import Any

from tidemine.common.compiled import step
from tidemine.search.bounds import border_for, can_pass
from tidemine.search.memory import ints, longs, reals, scratch, take
from tidemine.search.records import COLUMN, column_at, sortable_at, tally_at

_COLUMN_BYTES = COLUMN.itemsize


@step
def insert(pattern: int, length: int, code: int, target: int, start: int) -> None:
    """Write a sorted pattern, with one more code in its place, to `target` from index `start`."""
    source, longer = ints(pattern), ints(target + 4 * start)
    place = length
    for index in range(length):
        after = source[index] > code
        longer[index + after] = source[index]
        place -= after
    longer[place] = code


@step
def has_room(search: Any, patterns: int, length: int) -> bool:
    """Can the output take this many more patterns? If not, Python reads how much is wanted."""
    search.wanted_patterns, search.wanted_codes = patterns, patterns * length
    codes = longs(search.found_offsets)[search.found] + patterns * length
    return bool(search.found + patterns <= search.capacity and codes <= search.code_capacity)


@step
def should_flush(search: Any) -> bool:
    """Have enough patterns been found that the border might rise?"""
    return bool(search.found >= search.quota and search.effort >= search.flush_at)


@step
def report(search: Any, frame: Any, length: int, code: int, total: float, count: int, border: float) -> None:
    """Add the frame's pattern with one more code to the output, if it passes. `length` counts that code."""
    if total < (border * length if search.averages else border) or length < search.min_length:
        return
    if length == search.required_count and not is_required(search, code // search.spans, length):
        return
    offsets, found = longs(search.found_offsets), search.found
    insert(frame.pattern, length - 1, code, search.found_codes, offsets[found])
    offsets[found + 1] = offsets[found] + length
    reals(search.found_sums)[found] = total
    longs(search.found_counts)[found] = count
    search.found = found + 1
    search.effort += length


@step
def is_required(search: Any, code: int, length: int) -> bool:
    """The items that every pattern must hold are taken first, one at each depth."""
    return bool(ints(search.item_of)[code] == ints(search.required)[length - 1])


@step
def excess_of(search: Any, gain: float, border: float) -> float:
    return max(0.0, gain - border) if search.averages else gain


@step
def order_of(search: Any, tally: Any, border: float) -> float:
    """Ascending bound, as TWU order: unlikely columns go first, so the large projections are without them."""
    if search.averages:
        # Columns above the border go before all others, which then can only lower the average.
        return float(-1 / tally.count if tally.gain > border else tally.prefix_utility)
    # Within one basket the bounds are equal. Small items go last, as the best patterns lack only those.
    return float(tally.utility_bound - 1e-9 * tally.sum)


@step
def choose_columns(search: Any, parent: Any, frame: Any, length: int, touched: int) -> int:
    """Report the patterns of `length` items, and move the columns worth keeping to the front."""
    indexes, border = ints(search.touched), border_for(search, length)
    excess = largest_gain = 0.0
    if search.limited:
        for place in range(touched):
            tally = tally_at(search.tallies, indexes[place])
            if tally.count >= search.min_count:
                excess += excess_of(search, tally.gain, border)
                largest_gain = max(largest_gain, tally.gain)
    kept = 0
    for place in range(touched):
        index = indexes[place]
        tally = tally_at(search.tallies, index)
        if tally.count < search.min_count:
            continue
        others = excess - excess_of(search, tally.gain, border) * (1 - 1e-12) if search.limited else 0.0
        if can_pass(
            search,
            (tally.utility_bound, tally.prefix_utility, min(tally.largest_item, largest_gain), others),
            length,
            0,
            border,
        ):
            if not (search.closed or search.guided):  # A closed pattern is reported once it is entered.
                code = column_at(parent.columns, index).code
                report(search, frame, length, code, tally.sum, tally.count, border)
            tally.order = order_of(search, tally, border)
            indexes[place], indexes[kept] = indexes[kept], index
            kept += 1
    return kept


@step
def arrange_columns(search: Any, parent: Any, frame: Any, length: int, kept: int) -> None:
    """Give the frame its columns, in order. Ties go by name, so the patterns that win ties come first."""
    indexes = ints(search.touched)
    frame.width, frame.columns = kept, take(frame, (kept + 1) * _COLUMN_BYTES)
    entries = scratch(frame, 16 * kept)
    for place in range(kept):
        entry, code = sortable_at(entries, place), column_at(parent.columns, indexes[place]).code
        entry.key, entry.tie, entry.index = (
            tally_at(search.tallies, indexes[place]).order,
            code,
            indexes[place],
        )
        if length <= search.required_count and is_required(search, code, length):
            entry.key = -1e300
    sort_entries(entries, kept)
    excess = largest_gain = 0.0
    for place in range(kept - 1, -1, -1):
        indexes[place] = index = sortable_at(entries, place).index
        tally, source = tally_at(search.tallies, index), column_at(parent.columns, index)
        column = column_at(frame.columns, place)
        column.code, column.bit, column.address, column.turn = source.code, source.bit, source.address, place
        column.utility_bound, column.prefix_utility, column.excess = (
            tally.utility_bound,
            tally.prefix_utility,
            excess,
        )
        column.largest_item = min(tally.largest_item, largest_gain)
        excess, largest_gain = (
            excess + excess_of(search, tally.gain, search.floor),
            max(largest_gain, tally.gain),
        )
        ints(search.slots)[index] = place + 1


@step
def best_first(search: Any, frame: Any, children: int) -> None:
    """While the border rises, search the most promising children first, so that it rises early."""
    entries = scratch(frame, 16 * children)
    for place in range(children):
        entry, column = sortable_at(entries, place), column_at(frame.columns, place)
        entry.key, entry.tie, entry.index = (
            -column.prefix_utility if search.averages else -column.utility_bound,
            place,
            place,
        )
    sort_entries(entries, children)
    for place in range(children):
        column_at(frame.columns, place).turn = sortable_at(entries, place).index


@step
def sort_entries(entries: int, size: int) -> None:
    """Shell sort, which is insertion sort on the few columns that most frames have."""
    gap = 1
    while gap * 9 < size:
        gap = gap * 3 + 1
    while gap:
        for start in range(gap, size):
            entry, place = sortable_at(entries, start), start
            key, tie, index = entry.key, entry.tie, entry.index
            while place >= gap:
                before = sortable_at(entries, place - gap)
                if before.key < key or (before.key == key and before.tie < tie):
                    break
                entry.key, entry.tie, entry.index = before.key, before.tie, before.index
                entry, place = before, place - gap
            entry.key, entry.tie, entry.index = key, tie, index
        gap //= 3


@step
def clear_tallies(search: Any, touched: int) -> None:
    for place in range(touched):
        index = ints(search.touched)[place]
        tally = tally_at(search.tallies, index)
        tally.count = tally.kept = ints(search.slots)[index] = 0
        tally.sum = tally.utility_bound = tally.prefix_utility = tally.largest_item = tally.gain = 0.0
