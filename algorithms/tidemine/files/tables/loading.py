"""A table's chosen columns, loaded without the rows that hold nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from tidemine.common.arrays import Ints
from tidemine.errors import InputError
from tidemine.files.tables.table import CellError, Column, Table

_TEXTS = ("id", "item", "key", "label")
Roles = dict[str, list[Column]]


def load_roles(table: Table, chosen: dict[str, list[int]], required: tuple[str, ...]) -> tuple[Roles, Ints]:
    """Each role's columns and each row's place, without empty rows and repeats of the header."""
    positions = sorted({position for positions in chosen.values() for position in positions})
    columns, places = table.load(positions)
    loaded = dict(zip(positions, columns, strict=True))
    roles = {
        role: [loaded[at].texts() if role in _TEXTS else loaded[at] for at in chosen[role]] for role in chosen
    }
    needed = [
        (role, column.texts() if role not in _TEXTS else column)
        for role in required
        for column in roles[role]
    ]
    dropped = np.logical_and.reduce([column.holds(column.name) for _, column in needed])
    lacking = np.flatnonzero(np.logical_or.reduce([column.holds("") for _, column in needed]))
    if len(lacking):
        empty = np.logical_and.reduce([column.where(lacking).texts().holds("") for column in columns])
        for row in lacking[~empty][:1]:
            role, column = next(pair for pair in needed if pair[1].holds("")[row])
            raise InputError(
                f"{table.place(places[row])}: this row has no {role} ({column.name} is empty): "
                f"fill it in or remove the row ({np.sum(~empty):,} in all)"
            )
        dropped[lacking] = True
    if not dropped.any():
        return roles, places
    return {role: [column.where(~dropped) for column in roles[role]] for role in roles}, places[~dropped]


@contextmanager
def naming_cells(table: Table, places: Ints) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        raise error.at(table, places) from None
