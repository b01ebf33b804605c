"""Make one result of several that hold different patterns of the same window."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tidemine.common.arrays import Codes, offsets_of
from tidemine.model.scale import Scale
from tidemine.result import Result
from tidemine.search.ordering import in_order
from tidemine.search.patterns import FoundPatterns
from tidemine.settings import Query

_AS_GIVEN = Scale(steps=1, averages=False, exact=True)


def common_codes(parts: Sequence[tuple[list[str], Codes]]) -> tuple[list[str], Codes]:
    """The items of all parts in code point order, and the parts' codes, end to end, in those."""
    items = sorted({item for own, _ in parts for item in own})
    code_of = {item: code for code, item in enumerate(items)}
    codes = [np.array([code_of[item] for item in own], np.int32).take(codes) for own, codes in parts]
    return items, np.concatenate(codes)


def merge_results(results: Sequence[Result], query: Query, threads: int = 1) -> Result:
    """The patterns of all, in order and cut as the query says, under the first one's description."""
    items, codes = common_codes([(result.items, result.codes) for result in results])
    item_of, ranges = np.arange(len(items), dtype=np.int32), None
    if quantities := [result.quantities for result in results if result.quantities is not None]:
        lines = np.column_stack([codes, np.concatenate(quantities)])
        kinds, places = np.unique(lines, axis=0, return_inverse=True)
        codes = places.astype(np.int32)
        item_of, ranges = kinds[:, 0].astype(np.int32), kinds[:, 1:]
    whole = FoundPatterns(
        offsets_of(np.concatenate([np.diff(result.offsets) for result in results])),
        codes,
        np.concatenate([result.values for result in results]),
        np.concatenate([result.counts for result in results]),
    )
    finds = in_order([whole], _AS_GIVEN, query.limit or len(whole.sums), item_of, threads=threads)
    cuts = {result.cut_by for result in results}
    merged = replace(
        results[0],
        items=items,
        offsets=finds.offsets,
        codes=item_of.take(finds.codes),
        values=finds.sums,
        counts=finds.counts,
        quantities=None if ranges is None else ranges[finds.codes],
        cut_by=next(
            (budget for budget in ("max_megabytes", "max_seconds", "max_patterns") if budget in cuts), None
        ),
    )
    return merged.cut_to(query)
