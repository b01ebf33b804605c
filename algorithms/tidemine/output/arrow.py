"""Columns as an Arrow table, for Parquet and for frames."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from tidemine.model.columns import Column, Columns, ListColumn, TextColumn
from tidemine.output.tags import column_order

_TAG_TYPES = {"batch": pa.int64()}
_VALUE_TYPES = {str: pa.string(), tuple: pa.large_list(pa.int64()), float: pa.float64()}


def arrow_table(columns: Columns, tags: Mapping[str, Any]) -> Any:
    """`tags` are columns with one value throughout."""
    rows = len(next(iter(columns.values())))
    tagged = {
        name: pa.repeat(pa.scalar(tag, _TAG_TYPES.get(name, pa.string())), rows) for name, tag in tags.items()
    }
    arrays = tagged | {name: _array(column) for name, column in columns.items()}
    return pa.table({name: arrays[name] for name in column_order(columns, tags)})


def _array(column: Column) -> Any:
    if not isinstance(column, ListColumn):
        return column
    values = pa.array(column.values, _VALUE_TYPES[column.kind])
    if isinstance(column, TextColumn):
        return values.take(column.codes)
    if column.kind is str:
        return pa.LargeListArray.from_arrays(
            column.offsets, pa.DictionaryArray.from_arrays(column.codes, values, safe=False)
        )
    return pa.LargeListArray.from_arrays(column.offsets, values.take(column.codes))
