"""pandas, Polars and Arrow tables, and NumPy arrays, as input. Neither frame library is imported."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tidemine.common.interning import intern
from tidemine.files.forms import finished
from tidemine.files.item_tables import to_catalogue
from tidemine.files.options import ReadOptions, ignore
from tidemine.files.tables.arrow import column_of, schema_table
from tidemine.files.tables.layouts import to_transactions
from tidemine.files.tables.one_hot import OneHot, read_one_hot
from tidemine.files.tables.table import Column, Table
from tidemine.model.catalogue import Catalogue
from tidemine.model.transactions import Transactions


def from_frame(frame: Any, **options: Any) -> Transactions:
    """A line table, a one-hot or pivoted table, or a basket in each row.

    `options` are those of `tidemine.read`. An array's columns are named 0, 1, ..., as pandas names them.
    """
    stated = ReadOptions.of(**options)
    table = _table(frame, stated)
    if isinstance(frame, np.ndarray) and not options:
        if _counts_items(frame):
            every_column = OneHot(list(range(len(table.names))), {})
            return finished(read_one_hot(table, every_column, stated, ignore), stated, ignore)
        stated = replace(stated, format="baskets", id_column=(), item_separator="")
    return finished(to_transactions(table, stated, ignore), stated, ignore)


def catalogue_from_frame(frame: Any, **options: Any) -> Catalogue:
    stated = ReadOptions.of(**options)
    return to_catalogue(_table(frame, stated), stated)


def _counts_items(array: Any) -> bool:
    """Whether it holds only 0 and 1, or a row has two zeros, which no basket of item numbers does."""
    if array.dtype.kind not in "biuf" or not array.size:
        return False
    zeros = array == 0
    return bool(np.all(zeros | (array == 1) | (array != array)) or zeros.sum(axis=1).max() > 1)


def _table(frame: Any, options: ReadOptions) -> Table:
    if hasattr(frame, "collect"):  # A lazy Polars frame.
        frame = frame.collect()
    names, columns = _columns(frame)
    index = [level for level in getattr(getattr(frame, "index", None), "names", ()) if level is not None]
    if index:
        names = [*map(str, index), *names]
        columns = [*map(frame.index.get_level_values, index), *columns]

    def load(positions: Sequence[int], rows: int) -> list[Column]:
        return [_column(names[at], columns[at][:rows]) for at in positions]

    return schema_table("the frame", names, len(frame), load, options, range(len(index)))


def _columns(frame: Any) -> tuple[list[str], list[Any]]:
    if isinstance(frame, np.ndarray):
        return list(map(str, range(frame.shape[1]))), list(np.asarray(frame).T)
    if isinstance(frame, pa.Table):
        return frame.column_names, frame.columns
    if hasattr(frame, "get_columns"):
        return frame.columns, frame.get_columns()
    # Plain arrays are far quicker to slice, which counts where there are thousands.
    columns = [c.values if c.dtype.kind in "biuf" else c.reset_index(drop=True) for _, c in frame.items()]
    # A pivot's names may be pairs, such as ("quantity", "bread").
    is_pivot = frame.columns.nlevels > 1 and len({name[:-1] for name in frame.columns}) == 1
    return [str(name[-1] if is_pivot else name) for name in frame.columns], columns


def _column(name: str, values: Any) -> Column:
    if hasattr(values, "to_arrow"):
        return column_of(name, values.to_arrow())
    if isinstance(values, pa.ChunkedArray):
        return column_of(name, values)
    if hasattr(values.dtype, "fill_value"):  # Sparse.
        values = np.asarray(values)
    if isinstance(values.dtype, np.dtype) and values.dtype.kind == "b":  # Arrow would pack these into bits.
        return Column(name, [False, True], np.asarray(values).view(np.uint8))
    try:
        return column_of(name, pa.array(values, from_pandas=True))
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        # Codes such as 71053 and 85123A, which pandas reads as numbers and text in one column.
        cells = values.astype(object).where(values.notna(), "") if hasattr(values, "notna") else values
        return Column(name, *intern([repr(c) if isinstance(c, list | set) else c for c in cells.tolist()]))
