"""Risers and fallers: the patterns of either of two sides, valued on both.

A pattern's change is what it is worth now, less what it was worth before at today's total. The change in its
count is beyond chance if Chernoff's bound, with Bonferroni's correction for the number of rows, rules out
that both sides hold it equally often.
"""

import math
from dataclasses import replace

import numpy as np

from tidemine.common.arrays import Bools, Floats, Ints
from tidemine.constraints.links import SIGNIFICANCE
from tidemine.errors import SettingError, option
from tidemine.model.patterns import Itemsets
from tidemine.queries.levels import at_level
from tidemine.queries.results import empty_result, merge_results
from tidemine.queries.run import run_query
from tidemine.queries.sides import Sides
from tidemine.queries.valuing import value_itemsets
from tidemine.result import Result
from tidemine.search.control import Control
from tidemine.settings import Query
from tidemine.windows.data import WindowData


def compare(sides: Sides, query: Query, control: Control) -> Result:
    if query.min_confidence is not None:
        raise SettingError("a comparison has no rules: leave " + option("min_confidence") + " out")
    now, before = (at_level(side, query.level) for side in sides)
    if query.is_default:
        rows = _single_items(now, before, query)
    else:
        rows = _union([run_query(side, query, control) for side in sides])
    values, counts = _valued(now, rows)
    before_values, before_counts = _valued(before, rows)
    changes = values - before_values * (now.total / before.total if before.total else 0.0)
    fraction_now = now.transactions / (now.transactions + before.transactions)
    extra = {
        "before_value": before_values,
        "before_count": before_counts,
        "change": changes,
        "significant": _are_significant(counts, before_counts, fraction_now),
    }
    result = replace(
        rows,
        values=values,
        counts=counts,
        extra=extra,
        labels={**before.labels, **now.labels},
        before=empty_result(before, query),
    )[np.lexsort((-values, -changes))]
    if query.max_patterns and len(result) > query.max_patterns:
        return replace(result[: query.max_patterns], cut_by=result.cut_by or "max_patterns")
    return result


def _union(results: list[Result]) -> Result:
    """Each pattern once, in the order that settles ties."""
    rows = merge_results([replace(one, values=np.ones(len(one)), extra={}) for one in results])
    return rows[np.sort(np.unique(rows.itemsets.hashes(rows.quantities), return_index=True)[1])]


def _single_items(now: WindowData, before: WindowData, query: Query) -> Result:
    """Where items have ranges of quantities, each one's covers all that occur."""
    both = now.view().of([*now.view().batches, *before.view().batches]).rows
    size, ranges = len(both.items), None
    if both.quantities is not None:
        ranges = np.full((size, 2), [np.iinfo(np.int64).max, 0])
        np.minimum.at(ranges[:, 0], both.codes, both.quantities)
        np.maximum.at(ranges[:, 1], both.codes, both.quantities)
    singles = Itemsets(both.items, np.arange(size + 1), np.arange(size, dtype=np.int32))
    return replace(empty_result(now, query), **singles._asdict(), quantities=ranges, threshold=None)


def _valued(side: WindowData, rows: Result) -> tuple[Floats, Ints]:
    patterns = value_itemsets(side, rows.itemsets, rows.quantities)
    sizes = side.scale.values(np.abs(patterns.sums), rows.itemsets.lengths)
    return np.where(patterns.sums < 0, -sizes, sizes), patterns.counts


def _are_significant(counts: Ints, before_counts: Ints, fraction_now: float) -> Bools:
    both, evidence = counts + before_counts, np.zeros(len(counts))
    for own, fraction in ((counts, fraction_now), (before_counts, 1 - fraction_now)):
        evidence += own * np.log(np.maximum(own, 1) / (np.maximum(both, 1) * fraction))
    return evidence >= math.log(2 * max(len(counts), 1) / SIGNIFICANCE)
