"""Price tables: an item and its price on each row."""

import re
from os import PathLike

import numpy as np

from tidemine.errors import InputError
from tidemine.files.options import ReadOptions
from tidemine.files.source import Source, load
from tidemine.files.tables.arrow import text_table
from tidemine.files.tables.header import Header, find_text_header
from tidemine.files.tables.loading import load_roles, naming_cells
from tidemine.files.tables.numbers import decimal_mark, to_numbers
from tidemine.files.tables.opening import table_of
from tidemine.files.tables.roles import choose_columns, listed
from tidemine.files.tables.table import Table

_PAIR = re.compile(r"[^,;\t|]+([,;\t|])\s*[-+]?[\d.,]+")


def read_price_table(path: str | PathLike[str], options: ReadOptions) -> dict[str, float]:
    source = load(path, options.encoding)
    table = _bare_table(source, options) or table_of(source, options, lambda remark: None)
    roles, places = load_roles(table, _choose(table, options), required=("item", "price"))
    # Parquet's categories may hold items that no row does.
    item, price = roles["item"][0].where(np.arange(len(places))), roles["price"][0]
    with naming_cells(table, places):
        prices = to_numbers(price, options.decimal or decimal_mark([price], table.delimiter))
    listed_prices = np.empty(len(item.cells))
    listed_prices[item.codes] = prices
    for row in np.flatnonzero(listed_prices[item.codes] != prices)[:1]:
        fault = (
            "no price"
            if np.isnan(prices[row])
            else f"two prices, {prices[row]:g} and {listed_prices[item.codes[row]]:g}"
        )
        raise source.error(places[row], f"item {item.cells[item.codes[row]]!r} has {fault}")
    return dict(zip(item.cells, listed_prices.tolist(), strict=True))


def _bare_table(source: Source, options: ReadOptions) -> Table | None:
    """A table with no header, as SPMF's profit files are."""
    if source.is_parquet or source.is_workbook:
        return None
    lines = [line for line in map(str.strip, source.head()) if line]
    if not lines or find_text_header(lines, options).is_recognised or not (pair := _PAIR.fullmatch(lines[0])):
        return None

    return text_table(source, Header(2, 2, -1, ["item", "price"], pair[1]))


def _choose(table: Table, options: ReadOptions) -> dict[str, list[int]]:
    named = [position for position, name in enumerate(table.names) if name]
    try:
        chosen = choose_columns(table.names, options, ["item", "price"])
    except InputError:
        chosen = {}
    if len(chosen) < 2 and len(named) == 2:
        item, price = (
            named[::-1] if chosen.get("item") == named[1:] or chosen.get("price") == named[:1] else named
        )
        return {"item": [item], "price": [price]}
    if len(chosen) < 2:
        raise InputError(
            f"{table.source}: a price table needs one column named item and one named price; "
            f"this has {listed(table.names) or 'none'}"
        )
    return chosen
