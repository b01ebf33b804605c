"""Making a result of patterns: describing their window, cutting them to the query, and merging several."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Floats
from tidemine.model.columns import Column, ListColumn
from tidemine.model.patterns import Itemsets, Patterns, joined
from tidemine.model.scale import Scale
from tidemine.result import Result
from tidemine.search.ordering import in_order
from tidemine.search.patterns import FoundPatterns
from tidemine.search.top_k import NO_LIMIT
from tidemine.settings import Query
from tidemine.windows.data import WindowData

_AS_GIVEN = Scale(steps=1, averages=False, exact=True)
_BUDGETS = ("max_megabytes", "max_seconds", "max_patterns")
NO_PATTERNS = Patterns(
    Itemsets([], np.zeros(1, np.int64), np.empty(0, np.int32)), np.empty(0), np.empty(0, np.int64)
)


class Mined(NamedTuple):
    result: Result
    """It may hold one pattern past `max_patterns`, until `cut_to`."""
    sums: Floats
    """Its patterns' values before rounding."""


def result_of(window: WindowData, query: Query, patterns: Patterns, scale: Scale | None = None) -> Result:
    """A result of patterns that are in order. `scale` is that of their sums, if not the window's."""
    scale, batches, itemsets = scale or window.scale, window.batches, patterns.itemsets
    start, end = window.time_span
    return Result(
        window.settings.algorithm,
        *itemsets,
        values=scale.values(patterns.sums, itemsets.lengths),
        counts=patterns.counts,
        key=window.key,
        transactions=window.transactions,
        total=window.total,
        threshold=scale.reported(window.threshold(query)),
        first_batch=batches[0].number if batches else None,
        last_batch=window.newest if batches else None,
        start_time=start,
        end_time=end,
        labels=window.labels,
    )


def empty_result(window: WindowData, query: Query) -> Result:
    """A result that describes the window, and has no patterns."""
    quantities = np.empty((0, 2), np.int64) if window.settings.measure.has_ranges else None
    return replace(result_of(window, query, NO_PATTERNS), quantities=quantities)


def named(items: list[str], found: FoundPatterns) -> Patterns:
    return Patterns(Itemsets(items, found.offsets, found.codes), found.sums, found.counts)


def first_in_order(patterns: Patterns, scale: Scale, limit: int | None) -> Patterns:
    items, offsets, codes = patterns.itemsets
    found, item_of = (
        FoundPatterns(offsets, codes, patterns.sums, patterns.counts),
        np.arange(len(items), dtype=np.int32),
    )
    return named(items, in_order([found], scale, limit or NO_LIMIT, item_of))


def cut_to(result: Result, query: Query) -> Result:
    """The patterns that `top_k` and `max_patterns` allow, from a result that may hold more."""
    if query.top_k and len(result) > query.top_k:
        result = result[: query.top_k]
    if query.max_patterns and len(result) > query.max_patterns:
        result = replace(result[: query.max_patterns], cut_by=result.cut_by or "max_patterns")
    if query.top_k is None:
        return result
    return replace(result, threshold=float(result.values[-1]) if len(result) else None)


def merge_results(results: Sequence[Result], limit: int | None = None) -> Result:
    """The first `limit` patterns of results of one window, in order, under the first one's description."""
    items, offsets, codes = joined([result.itemsets for result in results])
    item_of, ranges = np.arange(len(items), dtype=np.int32), None
    if quantities := [result.quantities for result in results if result.quantities is not None]:
        lines = np.column_stack([codes, np.concatenate(quantities)])
        kinds, places = np.unique(lines, axis=0, return_inverse=True)
        codes = places.astype(np.int32)
        item_of, ranges = kinds[:, 0].astype(np.int32), kinds[:, 1:]
    values = np.concatenate([result.values for result in results])
    # Each pattern's place stands in for its count, which shows where its other columns go.
    counts = np.arange(len(values))
    found = in_order([FoundPatterns(offsets, codes, values, counts)], _AS_GIVEN, limit or NO_LIMIT, item_of)
    cuts = {result.cut_by for result in results}
    return replace(
        results[0],
        items=items,
        offsets=found.offsets,
        codes=item_of.take(found.codes),
        values=found.sums,
        counts=np.concatenate([result.counts for result in results])[found.counts],
        extra={
            name: _joined([one.extra[name] for one in results])[found.counts] for name in results[0].extra
        },
        quantities=None if ranges is None else ranges[found.codes],
        cut_by=next((budget for budget in _BUDGETS if budget in cuts), None),
    )


def _joined(parts: list[Column]) -> Column:
    lists = [row for part in parts if isinstance(part, ListColumn) for row in part.tolist()]
    return ListColumn.of(lists) if isinstance(parts[0], ListColumn) else np.concatenate(parts)  # type: ignore[arg-type]
