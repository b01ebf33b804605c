"""Tables with a row for each item: price tables and catalogues."""

from collections.abc import Collection
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from tidemine.common.arrays import Floats
from tidemine.errors import InputError
from tidemine.files.options import ReadOptions, ignore
from tidemine.files.source import load
from tidemine.files.tables.numbers import decimal_marks, is_number, to_numbers
from tidemine.files.tables.opening import table_of
from tidemine.files.tables.role_columns import RoleColumns
from tidemine.files.tables.roles import Chosen, assign_roles, positions_of
from tidemine.files.tables.table import Table, listed
from tidemine.model.catalogue import Catalogue

_CATALOGUE_ROLES = ("item", "price", "cost", "label")


def price_table(path: str | PathLike[str], options: ReadOptions, items: Collection[str]) -> dict[str, float]:
    source = load(path, options.encoding)
    table = table_of(source, options, ignore)
    is_pair = len(table.names) == 2 and is_number(table.names[1]) and not table.has_schema
    if is_pair and options.header is None:  # SPMF's profit files have no header.
        table = table_of(source, replace(options, header=False), ignore)
    rows = RoleColumns(table, _price_columns(table, options, items))
    rows.drop_filler()
    rows.require("item")
    prices = _numbers(rows, options)["price"]
    item = rows["item"].where(np.arange(len(prices)))  # Parquet's categories may hold items that no row does.
    by_item = np.empty(len(item.cells))
    by_item[item.codes] = prices
    for row in np.flatnonzero(by_item[item.codes] != prices)[:1]:
        price, code = prices[row], item.codes[row]
        fault = "no price" if np.isnan(price) else f"two prices, {price:g} and {by_item[code]:g}"
        raise InputError(f"{table.place(rows.places[row])}: item {item.cells[code]!r} has {fault}")
    return dict(zip(item.cells, by_item.tolist(), strict=True))


def _price_columns(table: Table, options: ReadOptions, items: Collection[str]) -> Chosen:
    chosen = _roles(table, options, ("item", "price"), items)
    named = [at for at, name in enumerate(table.names) if name]
    if len(chosen) < 2 and len(named) == 2:
        is_reversed = chosen.get("item") == named[1:] or chosen.get("price") == named[:1]
        return {"item": [named[is_reversed]], "price": [named[not is_reversed]]}
    if len(chosen) < 2:
        names = listed(table.names) or "none"
        raise table.error(f"a price table needs one column named item and one named price; this has {names}")
    return chosen


def catalogue_table(path: str | PathLike[str], options: ReadOptions, items: Collection[str]) -> Catalogue:
    return to_catalogue(table_of(load(path, options.encoding), options, ignore), options, items)


def to_catalogue(table: Table, options: ReadOptions, items: Collection[str] = ()) -> Catalogue:
    """The columns that play no role are the user's own, and keep their names."""
    chosen = _roles(table, options, _CATALOGUE_ROLES, items)
    if "item" not in chosen:
        raise table.error(f"a catalogue needs a column named item; this has {listed(table.names) or 'none'}")
    taken, reserved = positions_of(chosen), ("", *_CATALOGUE_ROLES)
    own = {name: [at] for at, name in enumerate(table.names) if at not in taken and name not in reserved}
    table.columns(sorted(positions_of(own)))
    rows = RoleColumns(table, chosen | own)
    rows.drop_filler()
    rows.require("item")
    values: dict[str, list[Any]] = {
        role: [None if n != n else n for n in own.tolist()] for role, own in _numbers(rows, options).items()
    }
    values |= {name: rows[name].texts().by_row().tolist() for name in rows.roles if name not in values}
    by_item: dict[str, dict[str, Any]] = {}
    for place, cells in zip(rows.places, zip(*values.values(), strict=True), strict=True):
        row = dict(zip(values, cells, strict=True))
        if by_item.setdefault(row["item"], row) != row:
            raise InputError(f"{table.place(place)}: item {row['item']!r} has two rows that differ")
    return Catalogue(by_item)


def _numbers(rows: RoleColumns, options: ReadOptions) -> dict[str, Floats]:
    def parse() -> dict[str, Floats]:
        columns = {role: rows[role] for role in ("price", "cost") if role in rows}
        marks = decimal_marks(columns, options.decimal, rows.table.delimiter)
        return {role: to_numbers(column, marks[role]) for role, column in columns.items()}

    return rows.parsed(parse)


def _roles(table: Table, options: ReadOptions, roles: tuple[str, ...], items: Collection[str]) -> Chosen:
    """By the columns' names, unless those give none of the sales' `items` and another column has them."""
    table.bad_rows.is_offered = False
    try:
        chosen = assign_roles(table, options, roles)
    except InputError:
        if options.item_column is not None:
            raise
        chosen = assign_roles(table, replace(options, item_column=""), roles)
    if options.item_column is not None or not items or len(table.names) < 2:
        return chosen
    numbers = positions_of({role: chosen[role] for role in ("price", "cost") if role in chosen})
    others = [at for at, name in enumerate(table.names) if name and at not in numbers]
    cells = {at: column.texts().cells for at, column in zip(others, table.columns(others), strict=True)}
    matches = {at: sum(cell in items for cell in own) for at, own in cells.items()}
    best = max(matches, key=matches.__getitem__, default=None)
    if best is None or ("item" in chosen and matches[chosen["item"][0]]):
        return chosen
    if 2 * matches[best] < min(len(items), len(cells[best])):
        return chosen
    return assign_roles(table, replace(options, item_column=table.names[best]), roles)
