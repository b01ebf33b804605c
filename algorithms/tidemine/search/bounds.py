"""Upper bounds: can any extension of a pattern still reach the border threshold?

Utility and average utility are one problem. A pattern of n items passes when its sum reaches the border
(utility), or n times the border (average); each further item then costs `rate`, which is 0 or the border.
The bounds add up over the rows that hold the pattern. They count positive parts only, since an extension
may keep just the best of those rows.

- `prefix_utility` is the pattern's own utility.
- `utility_bound` adds the remaining utility. In a tally, that is all the other columns of the projection:
  EFIM's local utility, which for single items is the transaction-weighted utility (TWU). Once the columns
  are ordered it is only the later ones: EFIM's subtree utility, or HUI-Miner's remaining-utility bound.
- `largest_item` adds up each row's largest remaining item, so m more items bring at most m times that.
- A column's `gain` is all that it can bring. So the columns together net at most their `excess`, the sum
  of the gains above the rate.

Expected support never grows with the pattern (it is anti-monotone), so its `utility_bound` is its sum.
"""

from typing import Any

import numpy as np

from tidemine.common.compiled import step
from tidemine.search.memory import ints
from tidemine.search.records import border_at, column_at

_NO_ITEM = np.iinfo(np.int32).max


@step
def read_border(search: Any) -> None:
    """Copy the newest border, so that it stands still for one step."""
    border = border_at(search.border, 0)
    search.floor, search.ceiling = border.floor, border.ceiling
    search.last_pattern, search.last_length = border.pattern, border.length
    search.rises = border.rises


@step
def border_for(search: Any, length: int) -> float:
    """The least value worth finding in patterns of at least `length` items: longer ties lose."""
    border: float = search.ceiling if max(length, search.min_length) > search.last_length else search.floor
    return border


@step
def can_pass(search: Any, bounds: Any, length: int, fewest: int, border: float) -> bool:
    """Can a pattern of `length` items pass with `fewest` or more further items?"""
    utility_bound, prefix_utility, largest_item, excess = bounds
    if not search.limited:
        return bool(utility_bound >= border)
    rate = border if search.averages else 0.0
    more = float(max(fewest, search.min_length - length))
    rest = utility_bound - prefix_utility
    if largest_item > rate:
        more = max(more, min(rest / largest_item, search.max_length - length))
    # The margin covers the rounding of the division.
    gain = min(excess, min(rest, more * largest_item * (1 + 1e-15)) - more * rate)
    return bool(prefix_utility + gain >= (border * length if search.averages else border))


@step
def loses_ties(search: Any, frame: Any, pattern: int, length: int, later: int, bounds: Any) -> bool:
    """Would every extension that ties with the border pattern come after it in the order?"""
    shortest = max(length + 1, search.min_length)
    _, prefix_utility, largest_item, _ = bounds
    if not search.averages and largest_item > 0:
        shortest = max(
            shortest, length + int(np.ceil(min((search.floor - prefix_utility) / largest_item, 1e9) - 1e-6))
        )
    if shortest != search.last_length:
        return bool(shortest > search.last_length)

    # The earliest tie adds the columns with the first names. Walk it beside the border pattern.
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
