"""Columns as sheets of an Excel workbook. Text is written as text, so `007` and `=1+1` stay as they are."""

from collections.abc import Mapping
from typing import Any, BinaryIO

from xlsxwriter import Workbook as _Book

from tidemine.errors import InputError
from tidemine.model.columns import Column, Columns, ListColumn
from tidemine.output.csv import cell_texts
from tidemine.output.tags import column_order

_MOST_ROWS, _LONGEST_TEXT = 1_048_576, 32_767
_WIDEST = 70
_SHARES = ("confidence", "chance", "usual_chance")


class Workbook:
    """Rows are added to sheets by name. The file is written at `close`."""

    def __init__(self, file: BinaryIO) -> None:
        self._book = _Book(file, {"in_memory": True})
        self._bold = self._book.add_format({"bold": True, "bottom": 1})
        self._text, self._share, self._whole, self._number = (
            self._book.add_format({"num_format": form}) for form in ("@", "0.0%", "#,##0", "#,##0.00##")
        )
        self._rows: dict[str, int] = {}

    def add(self, name: str, columns: Columns, tags: Mapping[str, Any]) -> None:
        """`tags` are columns with one value throughout."""
        rows, first = len(next(iter(columns.values()))), self._rows.get(name, 1)
        if first + rows > _MOST_ROWS:
            raise InputError(f"a sheet holds at most {_MOST_ROWS:,} rows: write .csv or .parquet")
        cells = {tag: [value] * rows for tag, value in tags.items()}
        cells |= {heading: _cells(column) for heading, column in columns.items()}
        cells = {heading: cells[heading] for heading in column_order(columns, tags)}
        sheet = self._book.get_worksheet_by_name(name) or self._sheet(name, cells)
        for place, (heading, values) in enumerate(cells.items()):
            for row, value in enumerate(values, first):
                self._write(sheet, row, place, value, heading)
        self._rows[name] = first + rows
        sheet.autofilter(0, 0, first + rows - 1, len(cells) - 1)

    def close(self) -> None:
        self._book.close()

    def _sheet(self, name: str, cells: Mapping[str, list[Any]]) -> Any:
        sheet = self._book.add_worksheet(name)
        sheet.freeze_panes(1, 0)
        for place, (heading, values) in enumerate(cells.items()):
            sheet.write_string(0, place, heading, self._bold)
            longest = max((len(value) for value in values[:50] if isinstance(value, str)), default=12)
            sheet.set_column(place, place, min(max(longest, len(heading)) + 3, _WIDEST))
        return sheet

    def _write(self, sheet: Any, row: int, place: int, value: Any, heading: str) -> None:
        if isinstance(value, bool):
            sheet.write_boolean(row, place, value)
        elif isinstance(value, int):
            sheet.write_number(row, place, value, self._whole)
        elif isinstance(value, str):
            if len(value) > _LONGEST_TEXT:
                raise InputError(f"a cell holds at most {_LONGEST_TEXT:,} characters: write .csv or .parquet")
            if value.startswith("<r>"):  # XlsxWriter would take it for its own markup, and not escape it.
                sheet.write_rich_string(row, place, value[:1], value[1:2], value[2:], self._text)
            else:
                sheet.write_string(row, place, value, self._text)
        elif value is not None and value == value:
            sheet.write_number(row, place, value, self._share if heading in _SHARES else self._number)


def _cells(column: Column) -> list[Any]:
    return cell_texts(column) if isinstance(column, ListColumn) else column.tolist()
