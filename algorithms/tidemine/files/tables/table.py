"""A table as every source gives it: columns held as their distinct cells and a code for each row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Bools, Ints
from tidemine.common.interning import intern
from tidemine.errors import InputError


class Column(NamedTuple):
    name: str
    cells: list[Any] | Array
    """Python values, "" where empty; or an array of numbers or times, which need not be distinct."""
    codes: Array

    def where(self, rows: Array) -> "Column":
        """Only some rows, and only their cells, so that no other cell can cause an error."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.cells)) > 0
        kept = np.flatnonzero(used)
        cells = [self.cells[at] for at in kept.tolist()] if isinstance(self.cells, list) else self.cells[kept]
        return Column(self.name, cells, (np.cumsum(used, dtype=np.int32) - 1)[codes])

    def texts(self) -> "Column":
        """The same column as distinct, trimmed text."""
        cells, codes = self.cells, self.codes
        if not isinstance(cells, list):
            distinct, inverse = np.unique(cells, return_inverse=True)
            cells, codes = distinct.tolist(), inverse[codes]
        texts = list(map(str.strip if set(map(type, cells)) == {str} else text_of, cells))
        if len(set(texts)) == len(texts):
            return Column(self.name, texts, codes)
        texts, merged = intern(texts)
        return Column(self.name, texts, merged[codes])

    def holds(self, text: str) -> Bools:
        """Which rows hold this text, in a column made by `texts`."""
        assert isinstance(self.cells, list)
        return self.codes == (self.cells.index(text) if text in self.cells else -1)  # type: ignore[no-any-return]


def text_of(cell: Any) -> str:
    if type(cell) is str:
        return cell.strip()
    if cell is None or cell != cell:
        return ""
    # Spreadsheets, and frames with a gap in a column, hold the code 7 as 7.0.
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()


@dataclass(frozen=True)
class Table:
    source: str
    names: list[str]
    load: Callable[[list[int]], tuple[list[Column], Ints]]
    """The columns at some positions, and the line of the source that each row is on."""
    delimiter: str = ""
    hides_errors: bool = False
    """A workbook's error values, such as #N/A, arrive as empty cells."""
    unit: str = "line"
    """What the source calls the place of a row."""

    def place(self, number: int) -> str:
        return f"{self.source}, {self.unit} {number}"


class CellError(Exception):
    """A cell that cannot be used, known by its code. `at` makes it an error that names the line."""

    def __init__(self, column: Column, code: int, problem: str) -> None:
        self.column, self.code, self.problem = column, code, problem

    def at(self, table: Table, places: Ints) -> InputError:
        line = places[np.argmax(self.column.codes == self.code)]
        cell = text_of(self.column.cells[self.code])[:60]
        return InputError(f"{table.place(line)}: {self.column.name} is {cell!r}, " + self.problem)
