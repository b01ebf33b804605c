"""A result as Arrow tables, for Parquet and for frames."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tidemine.common.arrays import Codes, Ints, select_rows
from tidemine.result import Result, Rules

_TAG_TYPES = {"key": pa.string(), "batch": pa.int64()}


def pattern_table(result: Result, tags: Mapping[str, Any]) -> Any:
    columns = {"items": _lists(result.items, result.offsets, result.codes)}
    if result.labels:
        labels = [result.labels.get(item, item) for item in result.items]
        columns["labels"] = _lists(labels, result.offsets, result.codes)
    if result.quantities is not None:
        flat = result.quantities.astype(np.int64).ravel()
        pairs = pa.LargeListArray.from_arrays(np.arange(0, len(flat) + 1, 2), flat)
        columns["quantities"] = pa.LargeListArray.from_arrays(result.offsets, pairs)
    return _table(tags, len(result), columns | {"value": result.values, "count": result.counts})


def rule_table(rules: Rules, tags: Mapping[str, Any]) -> Any:
    columns = {}
    for side, name in enumerate(("antecedent", "consequent")):
        offsets, lines = select_rows(rules.offsets, slice(side, None, 2))
        columns[name] = _lists(rules.items, offsets, rules.codes[lines])
    numbers = {"value": rules.values, "confidence": rules.confidences, "lift": rules.lifts}
    return _table(tags, len(rules), columns | numbers)


def _lists(names: list[str], offsets: Ints, codes: Codes) -> Any:
    """Lists of names, held as codes."""
    return pa.LargeListArray.from_arrays(
        offsets, pa.DictionaryArray.from_arrays(codes, pa.array(names, pa.string()), safe=False)
    )


def _table(tags: Mapping[str, Any], rows: int, columns: dict[str, Any]) -> Any:
    return pa.table(
        {name: pa.repeat(pa.scalar(tag, _TAG_TYPES[name]), rows) for name, tag in tags.items()} | columns
    )
