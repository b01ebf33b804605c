"""Whether any extension of a pattern can still reach the bar.

Utility and average utility are one problem. A pattern of n items passes when its sum reaches the bar
(utility), or n times the bar (average); each further item then costs `rate`, which is 0 or the bar.
Over the rows that hold the pattern, and counting positive parts only, since an extension may keep
just the best of those rows:

- `hope` is the most that the pattern itself can bring, and `reach` the most with all further items;
- `peak` adds up each row's largest further item, so m more items bring at most m * peak;
- a column's `gain` is all that it can bring, so the columns together net at most their `excess`,
  the sum of the gains above the rate.

Expected support never grows with the pattern, so its `reach` is its sum.
"""

from typing import Any

import numpy as np

from tidemine.common.compiled import step
from tidemine.search.memory import ints
from tidemine.search.records import column_at

_NO_ITEM = np.iinfo(np.int32).max


@step
def bar_for(search: Any, length: int) -> float:
    """The least value worth finding in patterns of at least `length` items: longer ties lose."""
    bar: float = search.ceiling if max(length, search.min_length) > search.last_length else search.floor
    return bar


@step
def can_pass(search: Any, bounds: Any, length: int, fewest: int, bar: float) -> bool:
    """Can a pattern of `length` items pass with `fewest` or more further items?"""
    reach, hope, peak, excess = bounds
    if not search.limited:
        return bool(reach >= bar)
    rate = bar if search.averages else 0.0
    more = float(max(fewest, search.min_length - length))
    rest = reach - hope
    if peak > rate:
        more = max(more, min(rest / peak, search.max_length - length))
    # The margin covers the rounding of rest / peak.
    gain = min(excess, min(rest, more * peak * (1 + 1e-15)) - more * rate)
    return bool(hope + gain >= (bar * length if search.averages else bar))


@step
def loses_ties(search: Any, frame: Any, pattern: int, length: int, later: int, bounds: Any) -> bool:
    """Would every extension that ties with the last pattern come after it in the order?"""
    shortest = max(length + 1, search.min_length)
    _, hope, peak, _ = bounds
    if not search.averages and peak > 0:
        shortest = max(shortest, length + int(np.ceil(min((search.floor - hope) / peak, 1e9) - 1e-6)))
    if shortest != search.last_length:
        return bool(shortest > search.last_length)

    # The earliest tie adds the columns with the first names. Walk it beside the last pattern.
    item_of = ints(search.item_of)
    own, to_add, item = 0, shortest - length, -1
    for place in range(shortest):
        added = _first_item_after(search, frame, later, item) if to_add else _NO_ITEM
        item = item_of[ints(pattern)[own] // search.spans] if own < length else _NO_ITEM
        if added < item:
            item, to_add = added, to_add - 1
        else:
            own += 1
        rival = item_of[ints(search.last_pattern)[place] // search.spans]
        if item != rival:
            return bool(item > rival)
    return False


@step
def _first_item_after(search: Any, frame: Any, later: int, after: int) -> int:
    first: int = _NO_ITEM
    for index in range(later, frame.width):
        item = ints(search.item_of)[column_at(frame.columns, index).code]
        if after < item < first:
            first = item
    return first
