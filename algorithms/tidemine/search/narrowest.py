"""`combine = "min"`: tell which patterns have no narrower one that also passes.

Each pattern is checked against its own rows, so the wider ones need never be held together. Narrowing
a range drops the rows at one of its ends, and what the remaining rows span is again a tight pattern.
With gains only, one step decides. Dropping a return can raise the sum, so the check then goes on
while the remaining rows' gains could pass.
"""

from fractions import Fraction

import numpy as np

from tidemine.common.arrays import Array, Bools, Codes, Floats, Ints, offsets_of
from tidemine.common.compiled import kernel
from tidemine.mining.ordering import Finds
from tidemine.search.problem import Problem


class Narrowest:
    def __init__(self, problem: Problem, threshold: Fraction) -> None:
        rows = np.repeat(np.arange(len(problem.bases)), np.diff(problem.offsets))
        order = np.argsort(problem.columns, kind="stable")
        starts = offsets_of(np.bincount(problem.columns, minlength=len(problem.item_of)))
        self._by_column = starts, rows[order], problem.values[order]
        self._spans, self._min_count = problem.spans, problem.min_count
        self._least = max(problem.scale.least_passing(threshold), problem.least_sum)

    def among(self, finds: Finds) -> Bools:
        return _are_narrowest(
            finds.offsets, finds.codes, self._spans, self._by_column, self._least, self._min_count
        )


@kernel
def _are_narrowest(
    offsets: Ints,
    codes: Codes,
    spans: int,
    by_column: tuple[Ints, Ints, Floats],
    least: float,
    min_count: int,
) -> Bools:
    narrowest = np.ones(len(offsets) - 1, np.bool_)
    for pattern in range(len(narrowest)):
        own = codes[offsets[pattern] : offsets[pattern + 1]]
        lows = own // spans
        highs = lows + own % spans
        if (highs > lows).any():
            columns, sums = _rows_holding(lows, highs, by_column)
            narrowest[pattern] = not _narrower_passes(columns, sums, least, min_count)
    return narrowest


@kernel
def _rows_holding(lows: Array, highs: Array, by_column: tuple[Ints, Ints, Floats]) -> tuple[Ints, Floats]:
    """For each row that holds the pattern: its column in each range, and its utility."""
    starts, rows, values = by_column
    rarest = np.argmin(starts[highs + 1] - starts[lows])
    candidates = rows[starts[lows[rarest]] : starts[highs[rarest] + 1]]
    columns, sums, held = np.empty((len(candidates), len(lows)), np.int64), np.empty(len(candidates)), 0
    for row in candidates:
        sums[held] = 0.0
        for place in range(len(lows)):
            for column in range(lows[place], highs[place] + 1):
                line = starts[column] + np.searchsorted(rows[starts[column] : starts[column + 1]], row)
                if line < starts[column + 1] and rows[line] == row:
                    columns[held, place] = column
                    sums[held] += values[line]
                    break
            else:
                break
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
