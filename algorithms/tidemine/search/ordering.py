"""Put patterns in the order of results: value descending, fewer items, the items, then the ranges."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from tidemine.common.arrays import Codes, Floats, Ints, offsets_of
from tidemine.common.compiled import kernel, step
from tidemine.common.threads import in_threads
from tidemine.model.scale import Scale
from tidemine.search.memory import ints, longs, record_at
from tidemine.search.patterns import FoundPatterns
from tidemine.search.simd import prefetch

_WORTH_A_THREAD = 20_000
_SHORT_RUN = 16
_AHEAD = 16
_LONG = 127
_ENTRY = np.dtype(
    [("value", "f8"), ("lead", "i8"), ("address", "i8"), ("sum", "f8"), ("count", "i4"), ("length", "i4")]
)
"""A pattern to be ordered. Its `lead` packs its length and first items, which settles most ties."""
_ENTRY_BYTES = _ENTRY.itemsize
_entry_at = record_at(_ENTRY)


class _Items(NamedTuple):
    """What it takes to tell a code's item."""

    of_column: Codes
    spans: int


def in_order(
    parts: Sequence[FoundPatterns], scale: Scale, limit: int, item_of: Codes, spans: int = 1, threads: int = 1
) -> FoundPatterns:
    """The first `limit` patterns of the parts. Code c stands for the item `item_of[c // spans]`."""
    items = _Items(item_of, spans)
    entries = np.empty(sum(len(part.sums) for part in parts), _ENTRY)
    keys, lengths = np.empty(len(entries), np.int64), np.empty(len(entries), np.int32)
    index_mask = (1 << len(entries).bit_length()) - 1

    def enter(part_and_start: tuple[FoundPatterns, int]) -> None:
        part, start = part_and_start
        _enter(part, scale.values(part.sums, part.lengths), items, start, index_mask, entries, keys, lengths)

    starts = accumulate((len(part.sums) for part in parts), initial=0)
    threads = threads if len(entries) > _WORTH_A_THREAD else 1
    list(in_threads(enter, list(zip(parts, starts, strict=False)), threads))
    keys.sort()
    size = min(limit, len(keys))
    if size < len(keys):
        keys = keys[: np.searchsorted(keys, keys[size - 1] | index_mask, "right")]

    # Each thread takes whole runs of like keys, and the runs' places do not depend on their order.
    offsets = offsets_of(lengths.take(keys & index_mask))
    patterns = FoundPatterns(
        offsets, np.empty(offsets[-1], np.int32), np.empty(len(keys)), np.empty(len(keys), np.int64)
    )
    cuts = [*np.searchsorted(keys, keys[::_WORTH_A_THREAD] & ~index_mask).tolist(), len(keys)]
    spread = list(pairwise(cuts))
    list(in_threads(lambda cut: _write(entries, keys, index_mask, *cut, items, patterns), spread, threads))
    return FoundPatterns(
        offsets[: size + 1], patterns.codes[: offsets[size]], patterns.sums[:size], patterns.counts[:size]
    )


@cache
def compile_ordering() -> None:
    """Have the kernels ready, so that compiling them does not count against a search's time."""
    one = FoundPatterns(np.arange(2), np.zeros(1, np.int32), np.ones(1), np.ones(1, np.int64))
    in_order([one], Scale(1, averages=False, exact=True), 1, one.codes)


@kernel
def _enter(
    part: FoundPatterns,
    values: Floats,
    items: _Items,
    start: int,
    index_mask: int,
    entries: Any,
    keys: Ints,
    lengths: Codes,
) -> None:
    """A key is the value's leading bits and the entry's index, so a plain sort does most of the work."""
    bits = 1
    while len(items.of_column) and items.of_column[-1] >> bits:
        bits += 1
    for row in range(len(values)):
        entry, first = entries[start + row], part.offsets[row]
        lengths[start + row] = length = part.offsets[row + 1] - first
        entry.value, entry.sum, entry.count, entry.length = (
            values[row],
            part.sums[row],
            part.counts[row],
            length,
        )
        entry.address = address = part.codes.ctypes.data + 4 * first
        lead = min(length, _LONG)
        for place in range(56 // bits):
            lead = lead << bits | (
                _item(items, ints(address)[min(place, length - 1)]) if length < _LONG else 0
            )
        entry.lead = lead
        keys[start + row] = ~np.float64(values[row]).view(np.int64) & ~index_mask | (start + row)


@kernel
def _write(
    entries: Any, keys: Ints, index_mask: int, start: int, stop: int, items: _Items, patterns: FoundPatterns
) -> None:
    """Write the patterns of the keys `start` to `stop` to their places, ordering each run of like keys."""
    runs, base = np.empty((2, stop - start), np.int64), entries.ctypes.data
    line = patterns.offsets[start] if start < stop else 0
    while start < stop:
        size = 0
        while start + size < stop and keys[start + size] <= keys[start] | index_mask:
            runs[0, size] = base + _ENTRY_BYTES * (keys[start + size] & index_mask)
            prefetch(base + _ENTRY_BYTES * (keys[min(start + size + 2 * _AHEAD, stop - 1)] & index_mask))
            prefetch(entries[keys[min(start + size + _AHEAD, stop - 1)] & index_mask].address)
            size += 1
        order = runs[_sort_run(runs, size, items)]
        for place in range(size):
            entry = _entry_at(order[place], 0)
            patterns.sums[start], patterns.counts[start] = entry.sum, entry.count
            source, target = ints(entry.address), ints(patterns.codes.ctypes.data + 4 * line)
            for index in range(entry.length):
                target[index] = source[index]
            start, line = start + 1, line + entry.length
            if start < stop:
                patterns.offsets[start] = line


@step
def _item(items: _Items, code: int) -> int:
    return int(items.of_column[code // items.spans if items.spans > 1 else code])


@step
def _sort_run(runs: Ints, size: int, items: _Items) -> int:
    """Merge sort of the entries' addresses in `runs[0]`. Returns which row of `runs` they end in."""
    source, target = longs(runs.ctypes.data), longs(runs.ctypes.data + runs.strides[0])
    for start in range(0, size, _SHORT_RUN):
        for index in range(start + 1, min(start + _SHORT_RUN, size)):
            entry, place = source[index], index
            while place > start and _precedes(entry, source[place - 1], items):
                source[place] = source[place - 1]
                place -= 1
            source[place] = entry
    side, width = 0, _SHORT_RUN
    while width < size:
        for start in range(0, size, 2 * width):
            middle, stop = min(start + width, size), min(start + 2 * width, size)
            left, right = start, middle
            for place in range(start, stop):
                takes_right = left == middle or (
                    right < stop and _precedes(source[right], source[left], items)
                )
                target[place] = source[right if takes_right else left]
                right, left = right + takes_right, left + 1 - takes_right
        source, target, side, width = target, source, 1 - side, 2 * width
    return side


@step
def _precedes(address: int, other_address: int, items: _Items) -> bool:
    one, other = _entry_at(address, 0), _entry_at(other_address, 0)
    if one.value != other.value:
        return bool(one.value > other.value)
    if one.lead != other.lead:
        return bool(one.lead < other.lead)
    if one.length != other.length:
        return bool(one.length < other.length)
    ours, theirs, by_range = ints(one.address), ints(other.address), 0
    for place in range(one.length):
        if ours[place] != theirs[place]:
            if _item(items, ours[place]) != _item(items, theirs[place]):
                return bool(ours[place] < theirs[place])
            by_range = by_range or ours[place] - theirs[place]
    return by_range < 0
