"""Tables in files: delimited text, Parquet and workbooks."""

from tidemine.files.grid import Grid
from tidemine.files.header import find_text_header
from tidemine.files.lines import to_line_transactions
from tidemine.files.options import ReadOptions, Report
from tidemine.files.source import Source
from tidemine.transactions import Transactions


def read_table(source: Source, options: ReadOptions, report: Report) -> Transactions:
    return to_line_transactions(grid_of(source, options, report), options, report)


def grid_of(source: Source, options: ReadOptions, report: Report) -> Grid:
    if source.is_workbook:
        from tidemine.files.workbooks import workbook_grid

        return workbook_grid(source, options, report)
    from tidemine.files.arrow import parquet_grid, text_grid

    if source.is_parquet:
        return parquet_grid(source)
    lines = source.head()
    header = find_text_header(lines, options)
    if any(line.strip(header.delimiter + " ") for line in lines[: header.row]):
        report(f"{source.name}: the header is on line {header.row + 1}; the lines above it are not read")
    return text_grid(source, header)
