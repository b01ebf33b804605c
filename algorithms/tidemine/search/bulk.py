"""Many small searches with one set-up, since setting up costs more than searching a few rows.

Each has a range of one problem's rows. Its border is only a floor, which a kernel raises to just below the
kth best value so far. All the patterns that are left are then ordered at once. A search that turns out
not to be small, or has too many ties, is given up, for the caller to run by itself.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Bools, Floats, Ints, offsets_of
from tidemine.common.compiled import kernel
from tidemine.search.control import Control
from tidemine.search.memory import ints, longs, reals
from tidemine.search.ordering import in_order
from tidemine.search.patterns import FoundPatterns
from tidemine.search.preparing import prepared
from tidemine.search.problem import Problem
from tidemine.search.records import BORDER, DONE, OUTPUT_FULL, border_at, frame_at
from tidemine.search.top_k import NO_LIMIT, TopK
from tidemine.search.walk import walk
from tidemine.search.worker import Worker

_MOST_EFFORT = 2_000_000
_ARENA_BYTES = 1 << 22
_PATTERNS, _CODES = 1 << 16, 1 << 19
_BELOW_TIES = 1 - 2e-9
"""Values that are equal at 10 significant digits are above this fraction of each other."""


class BulkOutcome(NamedTuple):
    patterns: FoundPatterns
    starts: Ints
    """Search s has the patterns `starts[s]:starts[s + 1]`, in order."""
    finished: Bools


def find_in_bulk(problem: Problem, row_starts: Ints, floors: Floats, limit: int | None) -> BulkOutcome:
    """Search s takes the rows `row_starts[s]:row_starts[s + 1]`, and sums from `floors[s]` up."""
    if problem.closed or problem.filters or problem.quantity_of is not None:
        raise ValueError("closed patterns, filters and ranges cannot be searched in bulk")
    worker, limit = _BulkWorker(prepared(problem)), limit or NO_LIMIT
    searches = zip(row_starts[:-1].tolist(), row_starts[1:].tolist(), floors.tolist(), strict=True)
    sizes = np.array([worker.search(*search, limit) for search in searches], np.int64)
    parts, counted = worker.parts(), np.maximum(sizes, 0)
    # Each pattern's place stands in for its count, which shows whose it is once all are in order.
    counts, stops = (
        np.concatenate([part.counts for part in parts]),
        np.cumsum([len(part.sums) for part in parts]),
    )
    parts = [
        part._replace(counts=np.arange(stop - len(part.sums), stop))
        for part, stop in zip(parts, stops, strict=True)
    ]
    found = in_order(parts, problem.scale, NO_LIMIT, problem.item_of)
    by_search = np.argsort(np.repeat(np.arange(len(sizes)), counted)[found.counts], kind="stable")
    ranks = np.arange(len(by_search)) - np.repeat(offsets_of(counted)[:-1], counted)
    found = found.where(by_search[ranks < limit])
    return BulkOutcome(
        found._replace(counts=counts[found.counts]), offsets_of(np.minimum(counted, limit)), sizes >= 0
    )


class _BulkWorker(Worker):
    """Runs one search after another, each on its own rows, in the same memory."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(TopK(problem, Control(), Fraction(0), NO_LIMIT))
        self._hold(border=np.zeros(1, BORDER))
        self._make_input_frame()
        self._add_arena(_ARENA_BYTES + 256 * len(problem.item_of))
        self._make_output(_PATTERNS, _CODES)
        self._input = int(self._frames[0]["starts"]), int(self._frames[0]["bases"])
        self._parts: list[FoundPatterns] = []
        self._found = 0

    def search(self, start: int, stop: int, floor: float, limit: int) -> int:
        """How many patterns it leaves in the output, or -1 if it is given up."""
        state, first = self._state, self._found
        _begin(
            state, self._input[0] + 4 * start, self._input[1] + 8 * start, stop - start, floor, first, limit
        )
        while (status := walk(state)) == OUTPUT_FULL and _keep_best(state, first, limit):
            pass
        if status == DONE:
            _keep_best(state, first, limit)
            self._found = int(self._search["found"])
            return self._found - first
        if status == OUTPUT_FULL and first:
            self._empty_output()
            return self.search(start, stop, floor, limit)
        return -1

    def parts(self) -> list[FoundPatterns]:
        self._empty_output()
        return self._parts

    def _empty_output(self) -> None:
        self._parts.append(self._output(self._found).copy())
        self._found = 0


@kernel
def _begin(state: Array, starts: int, bases: int, rows: int, floor: float, first: int, limit: int) -> None:
    search = state[0]
    frame, border = frame_at(search.frames, 0), border_at(search.border, 0)
    frame.starts, frame.bases, frame.rows, frame.next = starts, bases, rows, 0
    border.floor, border.ceiling, border.length, border.rises = floor, floor, NO_LIMIT, limit < _PATTERNS
    search.depth, search.effort, search.pause_at, search.flush_at = 0, 0, _MOST_EFFORT, 0
    search.found, search.quota = first, first + limit


@kernel
def _keep_best(state: Array, first: int, limit: int) -> bool:
    """Drop this search's patterns below its kth, and raise the floor. False if the output is still full."""
    search = state[0]
    offsets, codes = longs(search.found_offsets), ints(search.found_codes)
    sums, counts, found = reals(search.found_sums), longs(search.found_counts), search.found
    if found - first >= limit:
        values = np.empty(found - first)
        for row in range(first, found):
            values[row - first] = sums[row] / (offsets[row + 1] - offsets[row] if search.averages else 1)
        border = border_at(search.border, 0)
        border.floor = border.ceiling = max(border.floor, np.sort(values)[-limit] * _BELOW_TIES)
        found, start = first, offsets[first]
        for row in range(first, search.found):
            stop = offsets[row + 1]
            if values[row - first] >= border.floor:
                for line in range(stop - start):
                    codes[offsets[found] + line] = codes[start + line]
                sums[found], counts[found], offsets[found + 1] = (
                    sums[row],
                    counts[row],
                    offsets[found] + stop - start,
                )
                found += 1
            start = stop
        search.found, search.quota = found, found + max((found - first) // 2, 16)
    has_room = found + 2 * search.wanted_patterns <= _PATTERNS
    return bool(has_room and offsets[found] + 2 * search.wanted_codes <= _CODES)
