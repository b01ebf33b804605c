"""Columns as a pandas or Polars frame. Neither library is imported unless it is used."""

from typing import Any, Literal

import numpy as np

from tidemine.common.collector import collector_paused
from tidemine.errors import SettingError
from tidemine.model.columns import Column, Columns, ListColumn, TextColumn
from tidemine.output.csv import SEPARATOR, cell_text, cell_texts
from tidemine.output.records import by_kind

Lists = Literal["keep", "join", "explode"]
_SINGULARS = {"items": "item", "labels": "label", "shares": "share"}


class Framed:
    """Makes frames of a class's `columns`.

    `lists` says what becomes of a list in a cell. "join" makes text of it, as CSV needs. "explode" gives
    a row for each item, numbered by `rank`, which joins to a table of products.
    """

    def columns(self, labelled: bool = False) -> Columns:
        raise NotImplementedError

    def to_pandas(self, lists: Lists = "keep") -> Any:
        import pandas

        return pandas.DataFrame({name: _for_pandas(column) for name, column in self._shaped(lists).items()})

    def to_polars(self, lists: Lists = "keep") -> Any:
        import polars

        from tidemine.output.arrow import arrow_table

        frame: Any = polars.from_arrow(arrow_table(self._shaped(lists), {}))
        coded = polars.col(polars.List(polars.Categorical))
        return frame.with_columns(coded.cast(polars.List(polars.String)))

    def _shaped(self, lists: Lists) -> Columns:
        columns = self.columns(labelled=True)
        if lists not in ("keep", "join", "explode"):
            raise SettingError(f"lists must be one of keep, join, explode, not {lists!r}")
        if lists == "explode":
            columns = _exploded(columns)
        return columns if lists == "keep" else {name: _joined(column) for name, column in columns.items()}


class _Cell(tuple[Any, ...]):
    """A tuple, which pandas can group by, compare and explode, and which it writes to CSV as we do."""

    __slots__ = ()

    def __str__(self) -> str:
        return SEPARATOR.join(map(cell_text, self))


def _for_pandas(column: Column) -> Any:
    if not isinstance(column, ListColumn):
        return column
    if isinstance(column, TextColumn):
        return column.tolist()
    with collector_paused():
        return np.fromiter(map(_Cell, column.tolist()), object, len(column))


def _joined(column: Column) -> Column:
    return TextColumn.of_names(cell_texts(column)) if isinstance(column, ListColumn) else column


def _exploded(columns: Columns) -> Columns:
    """A row for each element of the first list, and of the lists that run beside it."""
    lists, _ = by_kind(columns)
    first = next(iter(lists.values()))
    rows = np.repeat(np.arange(len(first)), np.diff(first.offsets))
    leader = next(iter(lists))
    exploded: dict[str, Column] = {"rank": rows + 1}
    for name, column in columns.items():
        is_beside = name in (leader, f"{leader}_labels") or (leader == "items" and name in lists)
        exploded[_SINGULARS.get(name, name)] = _elements(lists[name]) if is_beside else column[rows]
    return exploded


def _elements(column: ListColumn) -> Column:
    if column.kind is float:
        return np.array(column.values, float)[column.codes]
    named = column.mapped(cell_text)
    return TextColumn.of_codes(named.codes, named.values)
