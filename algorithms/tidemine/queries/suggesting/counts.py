"""How often each item was bought with each other, kept up to date without a matrix over all items.

Rows are appended to a log as they enter the window, and once more, with their weight negated, as they leave.
Each line points back to the one before it of the same item. An item's partners are counted when a basket
first names it, and later only the lines that the log has gained since are added.
"""

from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Codes, Floats, Ints
from tidemine.common.compiled import brief_kernel, kernel
from tidemine.constraints.pair_counts import CLASSES, size_class

DAMPING = np.round(4096 * 0.5 ** (np.arange(CLASSES) / 2)) / 4096
"""What a transaction of each size class counts for in an estimate: one over the root of its size, since a
large basket says less about any two of its items. Whole 4096ths add and cancel exactly."""
_RESIDUE = 1e-11
"""Less than this is what rounding left of rows that have gone."""


class Log(NamedTuple):
    """The transactions of two or more items. The arrays have room to spare."""

    offsets: Ints
    weights: Floats
    codes: Codes
    probabilities: Floats
    """Empty where every item is certain."""
    rows: Codes
    earlier: Codes
    """For each line, the one before it of the same item, or -1."""


class Sums(NamedTuple):
    """The window's totals by item, except for the last two, which go by size class."""

    of_items: Floats
    """As in `ClassSums`."""
    paired: Floats
    """Those, added up over the classes."""
    utilities: Floats
    weights: Floats
    counts: Ints
    paired_counts: Ints
    """Unlike `counts`, without the transactions of one item."""
    last_lines: Codes
    of_transactions: Floats
    class_counts: Ints


class Partners(NamedTuple):
    """The items that each item has met, in one shared pool."""

    spans: Ints
    """For each item: where its partners start and stop, where their room ends, and its last line counted."""
    codes: Codes
    observed: Floats
    """For each partner: as affinity defines it, and with each transaction times its `DAMPING`."""
    used: Ints
    """One number: how much of `codes` is taken."""


@kernel
def append(
    log: Log, size: int, sums: Sums, offsets: Ints, codes: Codes, values: Array, weights: Floats, sign: int
) -> int:
    """Add rows to a log of `size` rows, or with a `sign` of -1 take them back. Returns its new size."""
    multiplies = len(log.probabilities) > 0
    for row in range(len(weights)):
        weight, length = sign * weights[row], offsets[row + 1] - offsets[row]
        index, line = size_class(length), log.offsets[size]
        for own in range(offsets[row], offsets[row + 1]):
            item, chance = codes[own], values[own] if multiplies else 1.0
            sums.counts[item] += sign
            sums.weights[item] += weight
            sums.utilities[item] += weight * values[own]
            if length > 1:
                sums.paired_counts[item] += sign
                sums.paired[item] += weight * chance
                sums.of_items[item, index] += weight * chance
                log.codes[line], log.rows[line], log.earlier[line] = item, size, sums.last_lines[item]
                if multiplies:
                    log.probabilities[line] = chance
                sums.last_lines[item], line = line, line + 1
        if length > 1:
            sums.of_transactions[index] += weight
            sums.class_counts[index] += sign
            log.weights[size], log.offsets[size + 1], size = weight, line, size + 1
    return size


@brief_kernel
def refresh(log: Log, sums: Sums, partners: Partners, basket: Codes, counters: Floats, met: Codes) -> bool:
    """Bring the basket's partners up to date. False if there is no room for them.

    `counters`, two for each item, are zero before and after. `met` is room for a list of items.
    """
    for item in basket:
        span = partners.spans[item]
        start, stop, room, seen = span[0], span[1], span[2], span[3]
        if seen == sums.last_lines[item]:
            continue
        for place in range(start, stop):
            other = met[place - start] = partners.codes[place]
            counters[other, 0], counters[other, 1] = partners.observed[place, 0], partners.observed[place, 1]
        size = _count_since(log, sums.last_lines[item], seen, counters, met, stop - start)
        if start + size > room:
            start, room = partners.used[0], partners.used[0] + size + size // 4
        if room > len(partners.codes):
            counters.fill(0.0)
            return False
        stop = start
        for other in met[:size]:
            if other != item and counters[other, 0] > _RESIDUE:
                partners.codes[stop] = other
                partners.observed[stop, 0], partners.observed[stop, 1] = (
                    counters[other, 0],
                    counters[other, 1],
                )
                stop += 1
            counters[other, 0] = counters[other, 1] = 0.0
        partners.used[0] = max(partners.used[0], room)
        span[0], span[1], span[2], span[3] = start, stop, room, sums.last_lines[item]
    return True


@brief_kernel
def _count_since(log: Log, line: int, seen: int, counters: Floats, met: Codes, size: int) -> int:
    """Count the rows of this line and of the earlier ones of its item, back to `seen`."""
    is_met = np.zeros(len(counters), np.bool_)
    for other in met[:size]:
        is_met[other] = True
    while line > seen:
        row = log.rows[line]
        start, stop = log.offsets[row], log.offsets[row + 1]
        weight = log.weights[row] * (log.probabilities[line] if len(log.probabilities) else 1.0)
        damping = DAMPING[size_class(stop - start)]
        for own in range(np.uint64(start), np.uint64(stop)):
            other = np.uint32(log.codes[own])
            both = weight * log.probabilities[own] if len(log.probabilities) else weight
            counters[other, 0] += both
            counters[other, 1] += both * damping
            met[size] = other
            size += not is_met[other]
            is_met[other] = True
        line = log.earlier[line]
    return size
