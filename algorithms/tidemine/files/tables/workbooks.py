"""A sheet of an Excel or OpenDocument workbook as a table."""

import io
import zipfile
import zlib
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum

from tidemine.common.arrays import Ints
from tidemine.common.interning import intern
from tidemine.errors import Message, option
from tidemine.files.bad_rows import BadRows
from tidemine.files.options import ReadOptions, Report
from tidemine.files.sizes import check_workbook
from tidemine.files.source import HEAD_LINES, Source, reading
from tidemine.files.tables.header import find_header
from tidemine.files.tables.table import Column, Header, Table, listed, text_of

_FAULTS = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)


def workbook_table(source: Source, options: ReadOptions, report: Report) -> Table:
    with reading(source.name, *_FAULTS):
        check_workbook(source.name, source.data)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(source.data))
        names = [sheet.name for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if options.sheet is not None and options.sheet not in names:
            raise source.error(None, f"there is no sheet {options.sheet!r}; the sheets are {listed(names)}")
        sheets = {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([options.sheet] if options.sheet else names)
        }
        heads = {
            name: [list(map(text_of, row)) for row in sheet.to_python(nrows=HEAD_LINES)]
            for name, sheet in sheets.items()
            if sheet.height
        }
        headers = {name: find_header(head, options) for name, head in heads.items()}
        name = _choose(source, headers)
        header, rows = headers[name], _rows(sheets[name])
        places = np.arange(len(rows)) + (sheets[name].start or (0, 0))[0] + 1
    if len(names) > 1:
        report(f"{source.name}: reading sheet {name} (of {listed(names)})")

    def load(positions: list[int]) -> tuple[list[Column], Ints]:
        body = rows[header.row + 1 :]
        columns = [Column(header.names[at], *intern(list(map(itemgetter(at), body)))) for at in positions]
        return columns, places[header.row + 1 :]

    head, bad_rows = heads[name], BadRows(options.skip_bad_rows)
    return Table(source.name, header, lambda: head, load, lambda: (rows, places), bad_rows)


def _rows(sheet: Any) -> list[list[Any]]:
    """Error values become the text that the spreadsheet shows, such as #N/A."""
    rows: list[list[Any]] = sheet.to_python(preserve_errors=True)
    if CellError not in set(map(type, chain.from_iterable(rows))):
        return rows
    return [[cell.value if type(cell) is CellError else cell for cell in row] for row in rows]


def _choose(source: Source, headers: dict[str, Header]) -> str:
    """The sheet that looks most like the table. Two that look alike may be two months of sales."""
    if not headers:
        raise source.error(None, "the workbook is empty")
    most = max(header.known for header in headers.values())
    best = [name for name, header in headers.items() if header.known == most]
    if len(best) > 1:
        template = "cannot tell which sheet to read: name it with {}. Candidates: {}"
        raise source.error(None, Message.of(template, option("sheet"), listed(best)))
    return best[0]
