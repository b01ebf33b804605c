"""pandas, Polars and Arrow tables as transactions. Neither frame library is imported."""

from typing import Any

import numpy as np
import pyarrow as pa

from tidemine.common.arrays import Ints, offsets_of
from tidemine.common.interning import intern
from tidemine.files.catalogues import to_catalogue
from tidemine.files.forms import finished
from tidemine.files.options import ReadOptions
from tidemine.files.tables.arrow import column_of
from tidemine.files.tables.lines import to_line_transactions
from tidemine.files.tables.roles import ROLES, plain
from tidemine.files.tables.table import Column, Table
from tidemine.model.catalogue import Catalogue
from tidemine.model.transactions import Transactions

_SOURCE = "the frame"


def from_frame(frame: Any, **options: Any) -> Transactions:
    """A line table, or a one-hot frame: a row for each transaction and a true-or-false column for each item.

    `options` name columns as `tidemine.read`'s do.
    """
    stated = ReadOptions.of(**options)
    if hasattr(frame, "collect"):  # A lazy Polars frame.
        frame = frame.collect()
    names, columns = _columns(frame)
    if not stated.names_columns and _is_one_hot(names, columns):
        return finished(_from_one_hot(names, columns), stated, lambda remark: None)
    return finished(
        to_line_transactions(_table(frame), stated, lambda remark: None), stated, lambda remark: None
    )


def catalogue_from_frame(frame: Any, **options: Any) -> Catalogue:
    return to_catalogue(_table(frame), ReadOptions.of(**options))


def _table(frame: Any) -> Table:
    names, columns = _columns(frame)
    if hasattr(frame, "reset_index") and any(frame.index.names):
        names, columns = _columns(frame.reset_index(allow_duplicates=True))

    def load(positions: list[int]) -> tuple[list[Column], Ints]:
        return [_column(names[at], columns[at]) for at in positions], np.arange(len(frame)) + 1

    return Table(_SOURCE, names, load, unit="row")


def _columns(frame: Any) -> tuple[list[str], list[Any]]:
    if isinstance(frame, pa.Table):
        return frame.column_names, frame.columns
    if hasattr(frame, "get_columns"):
        return frame.columns, frame.get_columns()
    return list(map(str, frame.columns)), [column for _, column in frame.items()]


def _column(name: str, values: Any) -> Column:
    if hasattr(values, "to_arrow"):
        return column_of(name, values.to_arrow())
    try:
        return column_of(name, values if isinstance(values, pa.ChunkedArray) else pa.array(values))
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):
        # Codes such as 71053 and 85123A, which pandas reads as numbers and text in one column.
        return Column(name, *intern(values.astype(object).where(values.notna(), "").tolist()))


def _is_one_hot(names: list[str], columns: list[Any]) -> bool:
    if all(any(plain(name) in rank for name in names for rank in ROLES[role]) for role in ("id", "item")):
        return False
    flags = map(np.asarray, columns)
    return bool(columns) and all(
        flag.dtype == bool or (flag.dtype.kind in "iuf" and np.all((flag == 0) | (flag == 1)))
        for flag in flags
    )


def _from_one_hot(names: list[str], columns: list[Any]) -> Transactions:
    holders = [np.flatnonzero(np.asarray(column)) for column in columns]
    items, column_codes = intern(names)
    rows, codes = np.concatenate(holders), np.repeat(column_codes, list(map(len, holders)))
    offsets = offsets_of(np.bincount(rows, minlength=len(columns[0])))
    return Transactions(items, offsets, codes[np.argsort(rows, kind="stable")], source=_SOURCE)
