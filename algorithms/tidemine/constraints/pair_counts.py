"""How often pairs of items are observed together, with no matrix over all items.

One item at a time, the later items of its transactions are added up in a single row of counters. The pairs
worth keeping are taken from that row, and it is cleared for the next item.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Bools, Codes, Floats, Ints
from tidemine.common.compiled import kernel, step
from tidemine.common.threads import in_threads
from tidemine.model.view import View
from tidemine.search.budget import MemoryBudget, OutOfTime
from tidemine.search.control import Control

CLASSES = 16
"""Of basket size: 2-3 items, 4-7, and so on. The last one takes all that are larger."""
_STEPS_AT_ONCE = 1 << 21
_BYTES_FOR_A_PAIR = 96
"""With what it takes to sort the pairs and hand them to the search."""


class Pairs(NamedTuple):
    """Ascending by `first` and then by `second`, which is the higher code."""

    first: Codes
    second: Codes
    observed: Floats
    expected: Floats

    def where(self, chosen: Array) -> "Pairs":
        return Pairs._make(column[chosen] for column in self)

    @classmethod
    def joined(cls, parts: Sequence["Pairs"]) -> "Pairs":
        return cls._make(map(np.concatenate, zip(_NO_PAIRS, *parts, strict=True)))

    @classmethod
    def union(cls, parts: Sequence["Pairs"]) -> "Pairs":
        pairs = cls.joined(parts)
        return pairs.where(np.unique(pairs.first.astype(np.int64) << 32 | pairs.second, return_index=True)[1])


_NO_PAIRS = Pairs(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0), np.empty(0))


class PairTest(NamedTuple):
    """What a pair must reach to be linked, as `ClassSums.test` in `links` works it out."""

    class_sums: Floats
    rates: Floats
    least_observed: float
    min_affinity: float
    least_evidence: float
    fraction: float


class _Index(NamedTuple):
    """The rows with their lines in code order, and where each item occurs in them."""

    codes: Codes
    probabilities: Floats
    starts: Ints
    """For each item, its first occurrence."""
    lines: Codes
    """For each occurrence: its line, where its row stops, and its weighted probability."""
    stops: Codes
    weights: Floats
    steps: Ints
    """For each item, how many later lines its rows have."""


class PairCounter:
    """Counts the pairs among the wanted items. `codes` has each of the view's items' place in `wanted`."""

    def __init__(self, view: View, codes: Codes, wanted: Bools) -> None:
        rows = view.rows
        kept = np.where(wanted[codes], codes, -1).astype(np.int32)
        self._index = _Index(
            *_index(rows.offsets, rows.codes, _probabilities(view), view.row_weights, kept, len(wanted))
        )

    def passing(self, test: PairTest, control: Control) -> Pairs:
        """Raises `OutOfTime` or `OutOfMemory` past a budget."""
        done = np.cumsum(self._index.steps) // _STEPS_AT_ONCE
        cuts = [0, *(np.flatnonzero(np.diff(done)) + 1).tolist(), len(done)]
        memory, parts, held = MemoryBudget(control.max_megabytes), [], 0
        for part in in_threads(
            lambda cut: _passing(self._index, test, *cut), list(pairwise(cuts)), control.threads
        ):
            parts.append(Pairs(*part))
            held += len(parts[-1].first)
            memory.check(_BYTES_FOR_A_PAIR * held)
            if control.is_over():
                raise OutOfTime
        return Pairs.union(parts)

    def observed(self, pairs: Pairs) -> Floats:
        return _observed(self._index, pairs.first, pairs.second)


def class_sums_of(view: View) -> tuple[Floats, Floats]:
    """The weights by class: of each item, and of the transactions."""
    rows = view.rows
    return _class_sums(rows.offsets, rows.codes, _probabilities(view), view.row_weights, len(rows.items))


def _probabilities(view: View) -> Floats:
    """Empty where every item that is there is certain."""
    return view.rows.values.astype(np.float64, copy=False) if view.multiplies else np.empty(0)


@step
def size_class(items: int) -> int:
    """For a transaction of two or more items."""
    index = 0
    while items >= 4 << index and index < CLASSES - 1:
        index += 1
    return index


@step
def is_linked(observed: float, expected: float, min_affinity: float, least_evidence: float) -> bool:
    # The evidence is at most (observed - expected)² / (2 × expected), which spares most logarithms.
    return bool(
        observed >= min_affinity * expected
        and (observed - expected) ** 2 >= 2 * expected * least_evidence
        and observed * np.log(observed / expected) - observed + expected >= least_evidence
    )


@kernel
def _class_sums(
    offsets: Ints, codes: Codes, chances: Floats, weights: Floats, width: int
) -> tuple[Floats, Floats]:
    of_items, of_transactions = np.zeros((width, CLASSES)), np.zeros(CLASSES)
    for row, weight in enumerate(weights):
        if offsets[row + 1] - offsets[row] > 1:
            index = size_class(offsets[row + 1] - offsets[row])
            of_transactions[index] += weight
            for line in range(offsets[row], offsets[row + 1]):
                of_items[codes[line], index] += weight * chances[line] if len(chances) else weight
    return of_items, of_transactions


@kernel
def _index(
    offsets: Ints, codes: Codes, chances: Floats, weights: Floats, kept: Codes, width: int
) -> tuple[Codes, Floats, Ints, Codes, Codes, Floats, Ints]:
    """List the occurrences by item, and then deal them back to their rows, which puts those in order."""
    starts, row_starts = np.zeros(width + 2, np.int64), np.zeros(len(weights) + 1, np.int32)
    for row in range(len(weights)):
        length = 0
        for line in range(offsets[row], offsets[row + 1]):
            if kept[codes[line]] >= 0:
                starts[kept[codes[line]] + 2] += 1
                length += 1
        row_starts[row + 1] = row_starts[row] + length
    for item in range(width):
        starts[item + 2] += starts[item + 1]
    size = row_starts[-1]
    lines, stops, own = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size)
    for row in range(len(weights)):
        for line in range(offsets[row], offsets[row + 1]):
            item = kept[codes[line]]
            if item >= 0:
                stops[starts[item + 1]], own[starts[item + 1]] = row, chances[line] if len(chances) else 1.0
                starts[item + 1] += 1
    ordered, probabilities = np.empty(size, np.int32), np.empty(size if len(chances) else 0)
    cursors, steps = row_starts.copy(), np.zeros(width, np.int64)
    for item in range(width):
        for occurrence in range(starts[item], starts[item + 1]):
            row = stops[occurrence]
            lines[occurrence] = line = cursors[row]
            cursors[row], ordered[line], stops[occurrence] = line + 1, item, row_starts[row + 1]
            if len(chances):
                probabilities[line] = own[occurrence]
            own[occurrence] *= weights[row]
            steps[item] += row_starts[row + 1] - line - 1
    return ordered, probabilities, starts, lines, stops, own, steps


@step
def _add_partners(index: _Index, item: int, counters: Floats) -> None:
    codes, probabilities = index.codes, index.probabilities
    for occurrence in range(index.starts[item], index.starts[item + 1]):
        weight = index.weights[occurrence]
        later = range(np.uint64(index.lines[occurrence] + 1), np.uint64(index.stops[occurrence]))
        if len(probabilities):
            for line in later:
                counters[np.uint32(codes[line])] += weight * probabilities[line]
        else:
            for line in later:
                counters[np.uint32(codes[line])] += weight


@step
def _take_partners(
    index: _Index, item: int, counters: Floats, least: float, partners: Codes, sums: Floats
) -> int:
    """List the later items whose counters reach `least`, which is above 0, and clear all the counters."""
    size = 0
    if 2 * index.steps[item] > len(counters) - item:
        for other in range(item + 1, len(counters)):
            partners[size], sums[other] = other, counters[other]
            size, counters[other] = size + (counters[other] >= least), 0.0
        return size
    for occurrence in range(index.starts[item], index.starts[item + 1]):
        for line in range(index.lines[occurrence] + 1, index.stops[occurrence]):
            other = index.codes[line]
            if counters[other] >= least:
                partners[size], sums[other], size = other, counters[other], size + 1
            counters[other] = 0.0
    return size


@kernel
def _passing(index: _Index, test: PairTest, first: int, stop: int) -> tuple[Codes, Codes, Floats, Floats]:
    """The pairs of the items `first` to `stop` that would pass if all the window were like these rows."""
    width, most = len(index.steps), 0
    for item in range(first, stop):
        most += min(index.steps[item], width - item)
    firsts, seconds = np.empty(most, np.int32), np.empty(most, np.int32)
    observeds, expecteds, size = np.empty(most), np.empty(most), 0
    counters, sums, partners = np.zeros(width), np.empty(width), np.empty(width, np.int32)
    least = max(test.least_observed * test.fraction, 1e-300)
    for item in range(first, stop):
        _add_partners(index, item, counters)
        for other in partners[: _take_partners(index, item, counters, least, partners, sums)]:
            observed, expected = sums[other] / test.fraction, 0.0
            for place in range(CLASSES):
                expected += test.rates[item, place] * test.class_sums[other, place]
            if is_linked(observed, expected, test.min_affinity, test.least_evidence):
                firsts[size], seconds[size], observeds[size], expecteds[size] = (
                    item,
                    other,
                    sums[other],
                    expected,
                )
                size += 1
    return firsts[:size].copy(), seconds[:size].copy(), observeds[:size].copy(), expecteds[:size].copy()


@kernel
def _observed(index: _Index, firsts: Codes, seconds: Codes) -> Floats:
    observed, width, pair = np.empty(len(firsts)), len(index.steps), 0
    counters, sums, partners = np.zeros(width), np.empty(width), np.empty(width, np.int32)
    while pair < len(firsts):
        item = firsts[pair]
        _add_partners(index, item, counters)
        while pair < len(firsts) and firsts[pair] == item:
            observed[pair] = counters[seconds[pair]]
            pair += 1
        _take_partners(index, item, counters, np.inf, partners, sums)
    return observed
