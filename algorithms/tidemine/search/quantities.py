"""Quantity ranges as a problem for the search, and back.

Each item at each quantity becomes a column of its own, and the search joins neighbouring columns into
ranges (see `ranges`). So the result depends on neither the search's order nor the batches.
"""

from dataclasses import replace

import numpy as np

from tidemine.common.arrays import Array, Codes, Ints
from tidemine.errors import SettingError
from tidemine.search.problem import Problem


def with_ranges(problem: Problem, quantities: Array, qrc: int, narrowest: bool) -> Problem:
    """The same problem, with ranges of up to `qrc` of the lines' `quantities` in place of items."""
    above_all = int(quantities.max(initial=0)) + 1
    pairs, columns = _distinct(problem.columns.astype(np.int64) * above_all + quantities)
    problem = replace(
        problem,
        columns=columns,
        item_of=(pairs // above_all).astype(np.int32),
        quantity_of=(pairs % above_all).astype(np.int32),
        qrc=qrc,
        narrowest=narrowest,
    )
    if len(pairs) * problem.spans >= 2**31:
        raise SettingError(f"qrc = {qrc} gives too many ranges for this window: lower it")
    return problem


def _distinct(pairs: Ints) -> tuple[Ints, Codes]:
    if pairs.max(initial=0) > 8 * len(pairs):
        distinct, places = np.unique(pairs, return_inverse=True)
        return distinct, places.astype(np.int32)
    occurs = np.bincount(pairs) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs, dtype=np.int32) - 1).take(pairs)


def spelled_out(problem: Problem, codes: Codes) -> tuple[Codes, Ints]:
    """The items, and the (low, high) quantities, that patterns' codes stand for."""
    possible = len(problem.item_of) * problem.spans
    if possible > len(codes):
        return _spelled(problem, codes)
    items, ranges = _spelled(problem, np.arange(possible))
    return items.take(codes), ranges.take(codes, axis=0)


def _spelled(problem: Problem, codes: Array) -> tuple[Codes, Ints]:
    assert problem.quantity_of is not None
    low, further = np.divmod(codes, problem.spans)
    ranges = problem.quantity_of.take(np.stack([low, low + further], axis=1), mode="clip").astype(np.int64)
    return problem.item_of[low], ranges
