"""Tables from Excel and OpenDocument workbooks."""

import io
import zipfile
import zlib
from operator import itemgetter
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from tidemine.common.arrays import Ints
from tidemine.common.interning import intern
from tidemine.errors import option
from tidemine.files.options import ReadOptions, Report
from tidemine.files.sizes import check_workbook
from tidemine.files.source import HEAD_LINES, Source, reading
from tidemine.files.tables.header import Header, find_header
from tidemine.files.tables.roles import listed
from tidemine.files.tables.table import Column, Table, text_of

_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


def workbook_table(source: Source, options: ReadOptions, report: Report) -> Table:
    with reading(source.name, CalamineError, *_ZIP_FAULTS):
        check_workbook(source.name, source.data)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
        names = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if options.sheet is not None and options.sheet not in names:
            raise source.error(None, f"there is no sheet {options.sheet!r}; the sheets are {listed(names)}")
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([options.sheet] if options.sheet else names)
        }
        headers = {name: _header_of(sheet, options) for name, sheet in sheets.items() if sheet.height}
        name = _choose(source, headers)
        header = headers[name]
        rows = sheets[name].to_python(skip_empty_area=False)[header.row + 1 :]
    if len(names) > 1:
        report(f"{source.name}: reading sheet {name} (of {listed(names)})")

    def load(positions: list[int]) -> tuple[list[Column], Ints]:
        columns = [Column(header.names[at], *intern(list(map(itemgetter(at), rows)))) for at in positions]
        return columns, np.arange(len(rows)) + header.row + 2

    return Table(source.name, header.names, load, hides_errors=True)


def _header_of(sheet: Any, options: ReadOptions) -> Header:
    rows = sheet.to_python(skip_empty_area=False, nrows=HEAD_LINES)
    return find_header([list(map(text_of, row)) for row in rows], options)


def _choose(source: Source, headers: dict[str, Header]) -> str:
    """The sheet that looks most like the table. Two that look alike may be two months of sales."""
    if not headers:
        raise source.error(None, "the workbook is empty")
    most = max(header.known for header in headers.values())
    best = [name for name, header in headers.items() if header.known == most]
    if len(best) > 1:
        raise source.error(
            None,
            "cannot tell which sheet to read: name it with "
            + option("sheet")
            + f". Candidates: {listed(best)}",
        )
    return best[0]
