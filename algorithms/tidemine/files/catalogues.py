"""Catalogues: a row for each item, with its label, price, cost and the user's own columns."""

from os import PathLike
from typing import Any

import numpy as np

from tidemine.errors import InputError
from tidemine.files.options import ReadOptions
from tidemine.files.source import load
from tidemine.files.tables.loading import load_roles, naming_cells
from tidemine.files.tables.numbers import decimal_mark, to_numbers
from tidemine.files.tables.opening import table_of
from tidemine.files.tables.roles import choose_columns, listed
from tidemine.files.tables.table import Table
from tidemine.model.catalogue import Catalogue

_ROLES = ("item", "price", "cost", "label")


def catalogue_table(path: str | PathLike[str], options: ReadOptions) -> Catalogue:
    return to_catalogue(table_of(load(path, options.encoding), options, lambda remark: None), options)


def to_catalogue(table: Table, options: ReadOptions) -> Catalogue:
    chosen = choose_columns(table.names, options, _ROLES)
    if "item" not in chosen:
        raise InputError(
            f"{table.source}: a catalogue needs a column named item; this has {listed(table.names)}"
        )
    taken = {at for positions in chosen.values() for at in positions}
    own = {name: [at] for at, name in enumerate(table.names) if at not in taken and name not in ("", *_ROLES)}
    roles, places = load_roles(table, chosen | own, required=("item",))
    values: dict[str, list[Any]] = {}
    for name, [column] in roles.items():
        if name in ("price", "cost"):
            with naming_cells(table, places):
                numbers = to_numbers(column, options.decimal or decimal_mark([column], table.delimiter))
            values[name] = [None if number != number else number for number in numbers.tolist()]
        else:
            texts = column.texts()
            values[name] = np.array(texts.cells, object)[texts.codes].tolist()
    rows: dict[str, dict[str, Any]] = {}
    for place, cells in zip(places, zip(*values.values(), strict=True), strict=True):
        row = dict(zip(values, cells, strict=True))
        if rows.setdefault(row["item"], row) != row:
            raise InputError(f"{table.place(place)}: item {row['item']!r} has two rows that differ")
    return Catalogue(rows)
