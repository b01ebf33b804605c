"""From the tallies below a pattern: the patterns found, and the columns that stay, in search order."""

from typing import Any

from tidemine.common.compiled import step
from tidemine.search.bounds import bar_for, can_pass
from tidemine.search.memory import ints, longs, reals, take
from tidemine.search.records import COLUMN, column_at, sortable_at, tally_at

_COLUMN_BYTES = COLUMN.itemsize


@step
def insert(pattern: int, length: int, code: int, target: int) -> None:
    """Write a sorted pattern, with one more code in its place, to `target`."""
    source, longer = ints(pattern), ints(target)
    place = length
    for index in range(length):
        after = source[index] > code
        longer[index + after] = source[index]
        place -= after
    longer[place] = code


@step
def has_room(search: Any, patterns: int, length: int) -> bool:
    """Can the output take this many more patterns? If not, Python reads how much is wanted."""
    search.wanted_finds, search.wanted_codes = patterns, patterns * length
    codes = longs(search.found_offsets)[search.found] + patterns * length
    return bool(search.found + patterns <= search.capacity and codes <= search.code_capacity)


@step
def report(search: Any, frame: Any, length: int, code: int, total: float, count: int, bar: float) -> None:
    """Add the frame's pattern with one more code to the finds, if it passes. `length` counts that code."""
    if total < (bar * length if search.averages else bar) or length < search.min_length:
        return
    if length == search.required_count and not is_required(search, code // search.spans, length):
        return
    offsets, found = longs(search.found_offsets), search.found
    insert(frame.pattern, length - 1, code, search.found_codes + 4 * offsets[found])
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
def excess_of(search: Any, gain: float, bar: float) -> float:
    return max(0.0, gain - bar) if search.averages else gain


@step
def order_of(search: Any, tally: Any, bar: float) -> float:
    """Unlikely columns go first: their projections are small, and the others' lose them."""
    if search.averages:
        # Columns above the bar go before all others, which then can only lower the average.
        return float(-1 / tally.count if tally.gain > bar else tally.hope)
    # Within one basket all reach is equal. With the small items last, patterns that lack them share a path.
    return float(tally.reach - 1e-9 * tally.sum)


@step
def choose_columns(search: Any, parent: Any, frame: Any, length: int, touched: int) -> int:
    """Report the patterns of `length` items, and move the columns worth keeping to the front."""
    indexes, bar = ints(search.touched), bar_for(search, length)
    excess = largest_gain = 0.0
    if search.limited:
        for place in range(touched):
            tally = tally_at(search.tallies, indexes[place])
            if tally.count >= search.min_count:
                excess += excess_of(search, tally.gain, bar)
                largest_gain = max(largest_gain, tally.gain)
    kept = 0
    for place in range(touched):
        index = indexes[place]
        tally = tally_at(search.tallies, index)
        if tally.count < search.min_count:
            continue
        others = excess - excess_of(search, tally.gain, bar) * (1 - 1e-12) if search.limited else 0.0
        if can_pass(search, (tally.reach, tally.hope, min(tally.peak, largest_gain), others), length, 0, bar):
            report(search, frame, length, column_at(parent.columns, index).code, tally.sum, tally.count, bar)
            tally.order = order_of(search, tally, bar)
            indexes[place], indexes[kept] = indexes[kept], index
            kept += 1
    return kept


@step
def arrange_columns(search: Any, parent: Any, frame: Any, length: int, kept: int) -> None:
    """Give the frame its columns, in order. Ties go by name, so the patterns that win ties come first."""
    indexes = ints(search.touched)
    frame.width, frame.columns = kept, take(frame, (kept + 1) * _COLUMN_BYTES)
    for place in range(kept):
        entry, code = sortable_at(frame.free, place), column_at(parent.columns, indexes[place]).code
        entry.key, entry.tie, entry.index = (
            tally_at(search.tallies, indexes[place]).order,
            code,
            indexes[place],
        )
        if length <= search.required_count and is_required(search, code, length):
            entry.key = -1e300
    sort_entries(frame.free, kept)
    excess = largest_gain = 0.0
    for place in range(kept - 1, -1, -1):
        indexes[place] = index = sortable_at(frame.free, place).index
        tally, source = tally_at(search.tallies, index), column_at(parent.columns, index)
        column = column_at(frame.columns, place)
        column.code, column.bit, column.address, column.turn = source.code, source.bit, source.address, place
        column.reach, column.hope, column.excess = tally.reach, tally.hope, excess
        column.peak = min(tally.peak, largest_gain)
        excess, largest_gain = (
            excess + excess_of(search, tally.gain, search.floor),
            max(largest_gain, tally.gain),
        )
        ints(search.slots)[index] = place + 1


@step
def best_first(search: Any, frame: Any, children: int) -> None:
    """While the bar rises, search the most promising children first, so that it rises early."""
    for place in range(children):
        entry, column = sortable_at(frame.free, place), column_at(frame.columns, place)
        entry.key, entry.tie, entry.index = -column.hope if search.averages else -column.reach, place, place
    sort_entries(frame.free, children)
    for place in range(children):
        column_at(frame.columns, place).turn = sortable_at(frame.free, place).index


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
        tally.sum = tally.reach = tally.hope = tally.peak = tally.gain = 0.0
