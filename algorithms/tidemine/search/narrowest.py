"""`combine = "min"`: tell which patterns have no narrower one that also passes.

Each pattern is checked against its own rows, so the wider ones need never be held together. Narrowing
a range drops the rows at one of its ends, and what the remaining rows span is again a tight pattern.
With gains only, one step decides. Dropping a return can raise the sum, so the check then goes on
while the remaining rows' gains could pass.
"""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Bools, Codes, Floats, Ints, offsets_of
from tidemine.common.compiled import kernel
from tidemine.search.patterns import FoundPatterns
from tidemine.search.problem import Problem

_ROWS_AT_ONCE = 1 << 20


class _Index(NamedTuple):
    """The lines, sorted by column within each row, and the rows that hold each column."""

    offsets: Codes
    columns: Codes
    values: Floats
    starts: Ints
    rows: Ints


class Narrowest:
    """Drops each pattern that has a narrower one which also reaches the threshold."""

    def __init__(self, problem: Problem, threshold: Fraction) -> None:
        rows = np.repeat(np.arange(len(problem.bases)), np.diff(problem.offsets))
        by_column = np.argsort(problem.columns, kind="stable")
        by_row = by_column[np.argsort(rows[by_column], kind="stable")]
        starts = offsets_of(np.bincount(problem.columns, minlength=len(problem.item_of)))
        columns, values = problem.columns[by_row], problem.values[by_row]
        self._index = _Index(problem.offsets, columns, values, starts, rows[by_column])
        self._spans, self._min_count = problem.spans, problem.min_count
        self._least = max(problem.scale.least_passing(threshold), problem.least_sum)

    def among(self, patterns: FoundPatterns) -> Iterator[FoundPatterns]:
        """The narrowest patterns, in parts that each take a few milliseconds."""
        start = 0
        while start < len(patterns.sums):
            chosen = _are_narrowest(
                patterns.offsets[start:],
                patterns.codes,
                self._spans,
                self._index,
                self._least,
                self._min_count,
            )
            yield patterns.where(start + np.flatnonzero(chosen))
            start += len(chosen)


@kernel
def _are_narrowest(
    offsets: Ints, codes: Codes, spans: int, index: _Index, least: float, min_count: int
) -> Bools:
    """For as many of the first patterns as `_ROWS_AT_ONCE` allows."""
    narrowest, effort = np.ones(len(offsets) - 1, np.bool_), 0
    for pattern in range(len(narrowest)):
        if effort > _ROWS_AT_ONCE:
            return narrowest[:pattern]
        own = codes[offsets[pattern] : offsets[pattern + 1]]
        lows = own // spans
        highs = lows + own % spans
        if (highs > lows).any():
            sizes = index.starts[highs + 1] - index.starts[lows]
            rarest = np.argmin(sizes)
            candidates = index.rows[index.starts[lows[rarest]] : index.starts[highs[rarest] + 1]]
            columns, sums = _rows_holding(lows, highs, candidates, index)
            narrowest[pattern] = not _narrower_passes(columns, sums, least, min_count)
            effort += len(candidates) * len(own)
    return narrowest


@kernel
def _rows_holding(lows: Array, highs: Array, candidates: Ints, index: _Index) -> tuple[Ints, Floats]:
    """For each candidate row that holds the pattern: its column in each range, and its utility."""
    columns, sums, held = np.empty((len(candidates), len(lows)), np.int64), np.empty(len(candidates)), 0
    for row in candidates:
        sums[held] = 0.0
        line, stop = index.offsets[row], index.offsets[row + 1]
        for place in range(len(lows)):
            line += np.searchsorted(index.columns[line:stop], lows[place])
            if line == stop or index.columns[line] > highs[place]:
                break
            columns[held, place] = index.columns[line]
            sums[held] += index.values[line]
        else:
            held += 1
    return columns[:held], sums[:held]


@kernel
def _narrower_passes(columns: Ints, sums: Floats, least: float, min_count: int) -> bool:
    """Ends are numbered low, high, low, ... and narrowed in that order, so few sets come up twice."""
    pending = [(np.arange(len(sums)), 0)]
    while pending:
        rows, first_end = pending.pop()
        for end in range(first_end, 2 * columns.shape[1]):
            held = columns[rows, end // 2]
            rest = rows[held != (held.max() if end % 2 else held.min())]
            if len(rest) < min_count:
                continue
            total = gains = 0.0
            for row in rest:
                total, gains = total + sums[row], gains + max(sums[row], 0.0)
            if total >= least:
                return True
            if gains >= least:
                pending.append((rest, end))
    return False
