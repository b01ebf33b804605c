"""The one step from a file to a `Table`."""

from tidemine.files.options import ReadOptions, Report
from tidemine.files.source import Source
from tidemine.files.tables.delimited import text_table
from tidemine.files.tables.table import Table


def table_of(source: Source, options: ReadOptions, report: Report) -> Table:
    # Calamine and Arrow take long to import, so each waits for a file that needs it.
    if source.is_workbook:
        from tidemine.files.tables.workbooks import workbook_table

        return workbook_table(source, options, report)
    if source.is_parquet:
        from tidemine.files.tables.arrow import parquet_table

        return parquet_table(source, options)
    return text_table(source, options)
