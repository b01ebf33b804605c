"""Reading files. The readers load on first use, since the command's flags need only the options."""

from collections.abc import Collection
from os import PathLike
from typing import TYPE_CHECKING, Any

from tidemine.files.options import ReadOptions, Report, ignore

if TYPE_CHECKING:
    from tidemine.model.catalogue import Catalogue
    from tidemine.model.transactions import Transactions


def read(
    path: str | PathLike[str], *, report: Report = ignore, threads: int | None = None, **options: Any
) -> "Transactions":
    """Load a file's transactions: events, a table, a workbook, SPMF text or baskets, plain or gzipped.

    `options` are the fields of `ReadOptions`. `report` is told what was chosen and what was skipped.
    """
    from tidemine.files.forms import read_transactions

    return read_transactions(path, ReadOptions.of(**options), report, threads)


def read_prices(
    path: str | PathLike[str], *, items: Collection[str] = (), **options: Any
) -> dict[str, float]:
    """Load a table of item and price. The sales' `items` find its item column, whatever its name."""
    from tidemine.files.item_tables import price_table

    return price_table(path, ReadOptions.of(**options), frozenset(items))


def read_catalogue(path: str | PathLike[str], *, items: Collection[str] = (), **options: Any) -> "Catalogue":
    """Load a table with a row for each item. `items` is as in `read_prices`."""
    from tidemine.files.item_tables import catalogue_table

    return catalogue_table(path, ReadOptions.of(**options), frozenset(items))
