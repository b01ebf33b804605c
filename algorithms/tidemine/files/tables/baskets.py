"""Rows that each hold one basket, an item in each cell."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tidemine.common.arrays import offsets_of
from tidemine.common.interning import intern
from tidemine.files.options import ReadOptions, Report
from tidemine.files.tables.header import has_stem, numbered_columns, width_of
from tidemine.files.tables.lists import as_lists
from tidemine.files.tables.roles import Chosen, positions_of
from tidemine.files.tables.table import Column, Table, listed
from tidemine.files.tables.usual_names import fits, is_known, meanings, plain
from tidemine.files.tables.whole_rows import FIELDS, fields_of
from tidemine.model.transactions import Transactions

# What pandas, R and databases write into the cells that pad a short basket.
_PADDING = ("NaN", "nan", "NA", "<NA>", "N/A", "None", "NULL", "null")


class Baskets(NamedTuple):
    """Where a table's baskets are, and which columns give their ids, times and keys."""

    start: int
    """The first row that is a basket."""
    fields: Chosen
    skipped: set[int]
    """The columns that hold no items."""
    is_padded: bool

    @property
    def padding(self) -> tuple[str, ...]:
        """The cells that stand for no item."""
        return ("", *_PADDING) if self.is_padded else ("",)

    def sample(self, table: Table) -> list[list[str]]:
        """The items of the first baskets."""
        rows = (
            [cell for at, cell in enumerate(row) if at not in self.skipped]
            for row in table.head[self.start :]
        )
        return list(filter(None, ([cell for cell in row if cell not in self.padding] for row in rows)))


def numbered_header(table: Table, options: ReadOptions) -> list[int]:
    """The columns under names like Item 1, Item 2. The basket `I1,I2` above `I2,I3` is no such header."""
    stem, positions = numbered_columns(table.names)
    if table.header.row < 0 or table.has_schema or options.header:
        return positions if table.header.row >= 0 else []
    below = (cell for row in table.sample for at, cell in enumerate(row) if at in positions)
    return [] if not table.sample or any(has_stem(cell, stem) for cell in below) else positions


def find_baskets(table: Table, options: ReadOptions) -> Baskets:
    numbered = numbered_header(table, options)
    top = next((at for at, row in enumerate(table.head) if any(row)), 0)
    first = list(filter(None, table.head[top])) if table.head else []
    below = set(chain.from_iterable(table.head[top + 1 :]))
    is_named = bool(below) and all(is_known(name) and name not in below for name in first)
    if numbered or table.has_schema or (options.header and table.header.is_recognised):
        start = table.header.row + 1
    else:
        start = top + 1 if options.header or (is_named and options.header is None) else 0
    names = table.head[start - 1] if start else []
    fields = {
        role: [_position(table, names, name) for name in stated]
        for role in FIELDS
        if (stated := options.column(role)) is not None
    }
    for at, name in enumerate(meanings(names) if sum(map(bool, names)) > 1 else []):
        for role in FIELDS:
            if fits(role, name):
                fields.setdefault(role, [at])
    skipped = positions_of(fields) | set(table.index)
    if numbered:
        skipped |= set(range(len(names))) - set(numbered)
    elif names[:1] == [""] and width_of(names) > 1:  # An index, as pandas writes it.
        skipped.add(0)
    is_padded = len({len(row) for row in table.head[start:] if any(row)}) == 1 and len(table.names) > 1
    return Baskets(start, {role: own for role, own in fields.items() if own}, skipped, is_padded)


def _position(table: Table, names: list[str], wanted: str) -> int:
    if plain(wanted) in (plains := list(map(plain, names))) and not (
        wanted.isdecimal() and not table.has_schema
    ):
        return plains.index(plain(wanted))
    if not wanted.isdecimal() or not int(wanted):
        raise table.error(f"there is no column {wanted!r}; use its number, counted from 1")
    return int(wanted) - 1


def read_baskets(table: Table, layout: Baskets, options: ReadOptions, report: Report) -> Transactions:
    rows, places = table.load_rows()
    rows, places = rows[layout.start :], places[layout.start :]
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    cells = Column("", *intern(list(chain.from_iterable(rows)))).texts()
    owners = np.repeat(np.arange(len(rows)), lengths)
    padding = layout.padding
    is_item = np.array([cell not in padding for cell in cells.cells], bool)[cells.codes]
    kept = np.flatnonzero(np.bincount(owners[is_item], minlength=len(rows)) + table.has_schema)
    if layout.skipped:
        is_item &= ~np.isin(np.arange(len(owners)) - offsets_of(lengths)[owners], list(layout.skipped))
    items, owners = cells.where(is_item), owners[is_item]
    if (
        options.item_separator != ""
        and (items := as_lists(items, options.item_separator)).offsets is not None
    ):
        owners = np.repeat(owners, np.diff(items.offsets))
    fields = {role: [_column(rows, at).where(kept) for at in own] for role, own in layout.fields.items()}
    report(described(table, layout))
    return Transactions(
        list(items.cells),
        offsets_of(np.bincount(owners, minlength=len(rows))[kept]),
        np.array(items.codes, np.int32),
        **fields_of(table, fields, places[kept], options),
    )


def _column(rows: Sequence[Sequence[Any]], at: int) -> Column:
    return Column(f"column {at + 1}", *intern([row[at] if at < len(row) else "" for row in rows]))


def described(table: Table, layout: Baskets) -> str:
    header = "below its header" if layout.start else "with no header"
    skipped = listed([str(at + 1) for at in sorted(layout.skipped)])
    return f"{table.source}: read as one basket on each line, {header}" + (
        f"; no items in column {skipped}" if skipped else ""
    )
