"""Tables in files: delimited text, Parquet and workbooks."""

from tidemine.files.options import ReadOptions, Report
from tidemine.files.source import Source
from tidemine.files.tables.header import find_text_header
from tidemine.files.tables.lines import to_line_transactions
from tidemine.files.tables.table import Table
from tidemine.model.transactions import Transactions


def read_table(source: Source, options: ReadOptions, report: Report) -> Transactions:
    return to_line_transactions(table_of(source, options, report), options, report)


def table_of(source: Source, options: ReadOptions, report: Report) -> Table:
    if source.is_workbook:
        from tidemine.files.tables.workbooks import workbook_table

        return workbook_table(source, options, report)
    from tidemine.files.tables.arrow import parquet_table, text_table

    if source.is_parquet:
        return parquet_table(source)
    lines = source.head()
    header = find_text_header(lines, options)
    if any(line.strip(header.delimiter + " ") for line in lines[: header.row]):
        report(f"{source.name}: the header is on line {header.row + 1}; the lines above it are not read")
    return text_table(source, header)
