"""A table as every source gives it. A column is held as its distinct cells and a code for each row."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Bools, Ints
from tidemine.common.interning import intern
from tidemine.errors import InputError
from tidemine.files.bad_rows import BadRows


class Column(NamedTuple):
    """A dictionary-encoded column: row r holds `cells[codes[r]]`."""

    name: str
    cells: list[Any] | Array
    """Python values, "" where empty; or an array of numbers or times, which need not be distinct."""
    codes: Array
    offsets: Ints | None = None
    """Where each row starts in `codes`, if rows hold lists."""

    def where(self, rows: Array) -> "Column":
        """Only some rows, and only their cells, so that no other cell can cause an error."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.cells)) > 0
        kept = np.flatnonzero(used)
        cells = [self.cells[at] for at in kept.tolist()] if isinstance(self.cells, list) else self.cells[kept]
        return Column(self.name, cells, (np.cumsum(used, dtype=np.int32) - 1)[codes])

    def texts(self) -> "Column":
        """The same column as distinct, trimmed text in Unicode's form NFC."""
        cells, codes = self.cells, self.codes
        if not isinstance(cells, list):
            distinct, inverse = np.unique(cells, return_inverse=True)
            cells, codes = distinct.tolist(), inverse[codes]
        texts = list(map(str.strip if set(map(type, cells)) == {str} else text_of, cells))
        if not unicodedata.is_normalized("NFC", " ".join(texts)):
            texts = [unicodedata.normalize("NFC", text) for text in texts]
        if len(set(texts)) < len(texts):
            texts, merged = intern(texts)
            codes = merged[codes]
        return Column(self.name, texts, codes, self.offsets)

    def holds(self, text: str) -> Bools:
        """Which rows hold this text, in a column made by `texts`."""
        assert isinstance(self.cells, list)
        return self.codes == (self.cells.index(text) if text in self.cells else -1)  # type: ignore[no-any-return]

    def is_empty(self) -> Bools:
        """Which rows hold nothing."""
        if not isinstance(self.cells, list):
            return np.isnan(self.cells)[self.codes]
        return np.array([not text_of(cell) for cell in self.cells], bool)[self.codes]

    def by_row(self, rows: Array | slice = slice(None)) -> Array:
        return np.array(self.cells, object)[self.codes[rows]]


def text_of(cell: Any) -> str:
    if type(cell) is str:
        return cell.strip()
    if cell is None or cell != cell:
        return ""
    # Spreadsheets, and frames with a gap in a column, hold the code 7 as 7.0.
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()


class Header(NamedTuple):
    """The row that names a table's columns."""

    row: int
    """Its place among the first rows; -1 where the user says that there is none."""
    names: list[str]
    known: int = 0
    """How many of its names are usual ones, or were named by the user."""

    @property
    def is_recognised(self) -> bool:
        return self.known >= 2


@dataclass
class Table:
    """Rows of cells. Only the columns that are asked for are parsed."""

    source: str
    header: Header
    """The row that is most like a header. Baskets may turn out to have none."""
    load_head: Callable[[], list[list[str]]]
    load_columns: Callable[[list[int]], tuple[list[Column], Ints]]
    """The columns at some positions, below the header, and each row's place."""
    load_rows: Callable[[], tuple[Sequence[Sequence[Any]], Ints]]
    """All rows from the top, of any widths, and their places."""
    bad_rows: BadRows
    delimiter: str = ""
    has_schema: bool = False
    """Parquet and frames name their columns apart from the rows, so their header is certain."""
    index: Sequence[int] = ()
    """The columns of a pandas index."""
    places: Ints = field(init=False)
    """The line of the source that each row is on, once a column has been loaded."""
    _loaded: dict[int, Column] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return self.header.names

    @cached_property
    def head(self) -> list[list[str]]:
        """The first rows as text, with any title and header."""
        return self.load_head()

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first rows below the header."""
        return [row for row in self.head[self.header.row + 1 :] if any(row) or self.has_schema]

    def columns(self, positions: Sequence[int]) -> list[Column]:
        if missing := sorted(set(positions) - set(self._loaded)):
            columns, self.places = self.load_columns(missing)
            self._loaded.update(zip(missing, columns, strict=True))
        return [self._loaded[at] for at in positions]

    def place(self, number: int) -> str:
        return f"{self.source}, {'row' if self.has_schema else 'line'} {number}"

    def error(self, message: str) -> InputError:
        return InputError(f"{self.source}: " + message)


class CellError(Exception):
    """Cells of one column that cannot be used, known by their codes."""

    def __init__(
        self, column: Column, codes: Sequence[int], problem: str, *, is_unclear: bool = False
    ) -> None:
        self.column, self.problem = column, problem
        self.rows = np.isin(column.codes, codes)
        self.cell = text_of(column.cells[codes[0]])[:60]
        self.row = int(np.argmax(column.codes == codes[0]))
        self.is_unclear = is_unclear
        """The cells can be read in two ways. An option settles that, and skipping their rows would not."""

    def message(self, table: Table, places: Ints) -> str:
        return f"{table.place(places[self.row])}: {self.column.name} is {self.cell!r}, " + self.problem


def listed(names: Sequence[str]) -> str:
    return ", ".join(name[:40] for name in names[:30] if name) + (", ..." if len(names) > 30 else "")
