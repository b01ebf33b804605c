"""`distinct`: go through the patterns in order, and keep each that shares no item with one kept before it.

The best patterns overlap heavily, so listing them until enough are kept could take millions. Instead, each
round takes what it can from the best few, and the next searches again without the items taken.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tidemine.constraints.without import Without
from tidemine.queries.results import merge_results
from tidemine.result import Result
from tidemine.settings import Query

_LISTED_FOR_ONE_KEPT = 25
_MOST_LISTED = 2000


def mine_distinct(query: Query, mine: Callable[[Query], Result]) -> Result:
    """`mine` answers a query without `distinct`. The result may hold more than the query's `limit`."""
    kept: list[Result] = []
    taken: set[str] = set()
    wanted = query.limit or np.inf
    while True:
        listed = int(min(_LISTED_FOR_ONE_KEPT * wanted, _MOST_LISTED))
        # A threshold has no `top_k` beside it, so there the budget of patterns ends the list.
        cut = replace(query, distinct=False, top_k=query.top_k and listed, max_patterns=listed)
        best = mine(cut.also(Without(frozenset(taken))) if taken else cut)
        is_last = len(best) < listed or best.cut_by not in (None, "max_patterns")
        kept.append(replace(best[_disjoint(best, taken)], cut_by=best.cut_by if is_last else None))
        wanted -= len(kept[-1])
        if is_last or wanted <= 0:
            return merge_results(kept)


def _disjoint(best: Result, taken: set[str]) -> np.ndarray:
    """The rows of the patterns to keep. Their items are added to `taken`."""
    rows = []
    for row, pattern in enumerate(best):
        if taken.isdisjoint(pattern.items):
            taken.update(pattern.items)
            rows.append(row)
    return np.array(rows, np.int64)
