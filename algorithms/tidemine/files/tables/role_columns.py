"""A table's chosen columns, and the steps that drop, repeat or fill in their rows together."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from tidemine.common.arrays import Array, Bools
from tidemine.errors import InputError
from tidemine.files.tables.roles import Chosen
from tidemine.files.tables.table import CellError, Column, Table

Parsed = TypeVar("Parsed")
_TEXTS = ("id", "item", "key", "label", "void")
_ERROR_VALUES = frozenset(["#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"])


class RoleColumns:
    """The columns in use, by role (id, item, price, ...). `places` has each row's line in the source."""

    def __init__(self, table: Table, chosen: Chosen) -> None:
        self.table = table
        self.roles = {
            role: [_as_text(column) if role in _TEXTS else column for column in table.columns(positions)]
            for role, positions in chosen.items()
        }
        self.places = table.places

    def __getitem__(self, role: str) -> Column:
        return self.roles[role][0]

    def __contains__(self, role: str) -> bool:
        return role in self.roles

    @property
    def columns(self) -> list[Column]:
        return [column for columns in self.roles.values() for column in columns]

    def take(self, rows: Array) -> None:
        """Go on with these rows: a mask, or positions."""
        self.roles = {role: [column.where(rows) for column in own] for role, own in self.roles.items()}
        self.places = self.places[rows]

    def check_no_lists(self) -> None:
        for column in self.columns:
            if column.offsets is not None:
                raise self.table.error(f"{column.name} holds lists, and must have one value in each row")

    def drop_filler(self) -> None:
        """Leave out empty rows, and repeats of the header."""
        self.check_no_lists()
        named = [self[role] for role in ("id", "item") if role in self]
        filler = np.logical_and.reduce([column.holds(column.name) for column in named])
        if self.table.header.row < 0:
            filler[:] = False
        if len(gaps := np.flatnonzero(self["item"].holds(""))):
            filler[gaps] |= np.logical_and.reduce([column.where(gaps).is_empty() for column in self.columns])
        if filler.any():
            self.take(~filler)

    def require(self, role: str) -> None:
        """A row that has no value for this role is a bad row."""
        for position in range(len(self.roles[role])):
            column = self.roles[role][position]
            if (lacking := column.holds("") if role in _TEXTS else column.is_empty()).any():
                count, place = lacking.sum(), self.table.place(self.places[lacking.argmax()])
                message = f"{place}: this row has no {role} ({column.name} is empty; {count:,} in all)"
                # Many rows with no id are most likely the further lines of the orders above them.
                self.reject(lacking, message, advises=role != "id" or count <= 1 + len(lacking) // 20)

    def reject(self, rows: Bools, message: str, *, advises: bool = True) -> None:
        self.table.bad_rows.add(self.places[rows].tolist(), message, advises=advises)
        self.take(~rows)

    def parsed(self, parse: Callable[[], Parsed]) -> Parsed:
        """What `parse` gives once the rows with cells that it cannot use have been rejected."""
        while True:
            try:
                return parse()
            except CellError as error:
                message = error.message(self.table, self.places)
                if error.is_unclear or error.rows.all():
                    raise InputError(message) from None
                rows = error.rows
            self.reject(rows, message)


def _as_text(column: Column) -> Column:
    """A formula that failed names nothing."""
    column = column.texts()
    if _ERROR_VALUES.isdisjoint(column.cells):
        return column
    return column._replace(cells=["" if cell in _ERROR_VALUES else cell for cell in column.cells]).texts()


def filled_down(column: Column, gaps: Bools) -> Column:
    """The column with the value above in each of these gaps."""
    return column.where(np.maximum.accumulate(np.where(gaps, 0, np.arange(len(gaps)))))


def joined(columns: list[Column], rows: Array | slice) -> Array:
    """The texts of some rows, None where empty. Those of several columns are joined by a bar."""
    texts: Array = columns[0].by_row(rows)
    for column in columns[1:]:
        texts = texts + "|" + column.by_row(rows)
    texts[texts == ""] = None
    return texts
