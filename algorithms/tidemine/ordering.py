"""Put patterns in the order of results: value descending, fewer items, the items, then the ranges."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from tidemine.arrays import Bools, Codes, Floats, Ints, offsets_of, select_rows
from tidemine.compiled import kernel, step
from tidemine.scale import Scale
from tidemine.search.memory import address_of, ints
from tidemine.threads import in_threads

_WORTH_A_THREAD = 20_000
_SHORT_RUN = 12
_ENTRY = np.dtype([("sum", "f8"), ("count", "i8"), ("address", "i8"), ("length", "i8")])


class Finds(NamedTuple):
    """Patterns as a search reports them: sorted codes, and sums that are not yet values."""

    offsets: Ints
    codes: Codes
    sums: Floats
    counts: Ints

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def where(self, chosen: Bools) -> "Finds":
        if chosen.all():
            return self
        offsets, lines = select_rows(self.offsets, chosen)
        return Finds(offsets, self.codes[lines], self.sums[chosen], self.counts[chosen])


def in_order(
    parts: Sequence[Finds], scale: Scale, limit: int, item_of: Codes, spans: int = 1, threads: int = 1
) -> Finds:
    """The first `limit` patterns of the parts. Code c stands for the item `item_of[c // spans]`."""
    entries = np.empty(sum(len(part.sums) for part in parts), _ENTRY)
    keys, start = np.empty(len(entries)), 0
    for part in parts:
        stop, lengths = start + len(part.sums), part.lengths
        _enter(entries[start:stop], part.offsets, address_of(part.codes), part.sums, part.counts)
        np.negative(scale.values(part.sums, lengths), out=keys[start:stop])
        start = stop
    order = np.argsort(keys)
    keys = keys[order]
    size = min(limit, len(order))
    if size < len(order):
        order = order[: np.searchsorted(keys, keys[size - 1], "right")]

    # Each thread takes whole runs of equal values, and the runs' places do not depend on their order.
    shares = max(1, len(order) // _WORTH_A_THREAD)
    cuts = [0, *np.searchsorted(keys, keys[np.arange(1, shares) * len(order) // shares]), len(order)]
    entries = entries.take(order)
    offsets = offsets_of(entries["length"])
    finds = Finds(offsets, np.empty(offsets[-1], np.int32), np.empty(len(order)), np.empty(len(order), np.int64))
    item_of = np.repeat(item_of, spans) if spans > 1 else item_of
    bits = max(1, int(item_of[-1]).bit_length()) if len(item_of) else 1
    list(in_threads(lambda cut: _write(entries, keys, *cut, item_of, bits, finds), list(pairwise(cuts)), threads))
    return Finds(offsets[: size + 1], finds.codes[: offsets[size]], finds.sums[:size], finds.counts[:size])


@kernel
def _enter(entries: Any, offsets: Ints, address: int, sums: Floats, counts: Ints) -> None:
    for index in range(len(entries)):
        entry = entries[index]
        entry.sum, entry.count = sums[index], counts[index]
        entry.address, entry.length = address + 4 * offsets[index], offsets[index + 1] - offsets[index]


@kernel
def _write(entries: Any, keys: Floats, start: int, stop: int, item_of: Codes, bits: int, finds: Finds) -> None:
    """Write the entries `start` to `stop` to their places, breaking the ties among equal keys."""
    ties = np.empty((3, stop - start), np.int64)
    line = finds.offsets[start]
    while start < stop:
        run = 1
        while start + run < stop and keys[start + run] == keys[start]:
            run += 1
        ties[0, 0], side = 0, 0
        if run > 1:
            side = _sort_ties(entries[start : start + run], ties, item_of, bits)
        for place in range(run):
            entry = entries[start + ties[side, place]]
            finds.sums[start + place], finds.counts[start + place] = entry.sum, entry.count
            source, target = ints(entry.address), ints(finds.codes.ctypes.data + 4 * line)
            for index in range(entry.length):
                target[index] = source[index]
            line += entry.length
            if start + place + 1 < stop:
                finds.offsets[start + place + 1] = line
        start += run


@step
def _sort_ties(entries: Any, ties: Ints, item_of: Codes, bits: int) -> int:
    """Merge sort. Returns which of the first two rows of `ties` has the order; the third has its keys."""
    size, leads = len(entries), ties[2]
    for index in range(size):
        entry = entries[index]
        lead = min(entry.length, 127)
        for place in range(56 // bits):
            known = place < entry.length < 127
            lead = lead << bits | (item_of[ints(entry.address)[place]] if known else 0)
        leads[index] = lead
        place = index
        while place % _SHORT_RUN and _precedes(entries, leads, item_of, index, ties[0, place - 1]):
            ties[0, place] = ties[0, place - 1]
            place -= 1
        ties[0, place] = index
    side, width = 0, _SHORT_RUN
    while width < size:
        source, target = ties[side], ties[1 - side]
        for start in range(0, size, 2 * width):
            middle, stop = min(start + width, size), min(start + 2 * width, size)
            left, right = start, middle
            for place in range(start, stop):
                takes_right = left == middle or (
                    right < stop and _precedes(entries, leads, item_of, source[right], source[left])
                )
                target[place] = source[right if takes_right else left]
                right += takes_right
                left += not takes_right
        side, width = 1 - side, 2 * width
    return side


@step
def _precedes(entries: Any, leads: Ints, item_of: Codes, one: int, other: int) -> bool:
    """A lead packs a pattern's length and first items into one number, which settles most comparisons."""
    if leads[one] != leads[other]:
        return bool(leads[one] < leads[other])
    if entries[one].length != entries[other].length:
        return bool(entries[one].length < entries[other].length)
    ours, theirs, by_range = ints(entries[one].address), ints(entries[other].address), 0
    for place in range(entries[one].length):
        if ours[place] != theirs[place]:
            if item_of[ours[place]] != item_of[theirs[place]]:
                return bool(ours[place] < theirs[place])
            by_range = by_range or ours[place] - theirs[place]
    return by_range < 0
