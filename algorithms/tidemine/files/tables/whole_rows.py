"""What baskets and one-hot tables share: a row is a transaction, and a few columns give its fields."""

from collections.abc import Mapping
from typing import Any

from tidemine.common.arrays import Ints
from tidemine.errors import InputError
from tidemine.files.options import ReadOptions
from tidemine.files.tables.role_columns import joined
from tidemine.files.tables.table import CellError, Column, Table
from tidemine.files.tables.times import to_times

FIELDS = ("id", "time", "key")


def fields_of(
    table: Table, columns: Mapping[str, list[Column]], places: Ints, options: ReadOptions
) -> dict[str, Any]:
    """The ids, times and keys, as `Transactions` takes them."""
    fields: dict[str, Any] = {"source": table.source, "places": places}
    for role in columns.keys() & {"id", "key"}:
        fields[f"{role}s"] = joined([column.texts() for column in columns[role]], slice(None))
    if "ids" in fields and len(set(fields["ids"].tolist())) < len(places):
        del fields["ids"]  # Sent as events, rows with one id would pass for duplicates.
    if "time" in columns:
        try:
            fields["times"] = to_times(columns["time"], options.date_order)
        except CellError as error:
            raise InputError(error.message(table, places)) from None
    return fields
