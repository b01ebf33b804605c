"""Reading transactions from files. The readers load on first use, since the flags need only the options."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from tidemine.files.options import ReadOptions, Report

if TYPE_CHECKING:
    from tidemine.model.catalogue import Catalogue
    from tidemine.model.transactions import Transactions


def _ignore(remark: str) -> None:
    """The library prints nothing."""


def read(
    path: str | PathLike[str], *, report: Report = _ignore, threads: int | None = None, **options: Any
) -> "Transactions":
    """Load a file's transactions: events, a line table, a workbook, SPMF text or baskets, plain or gzipped.

    `options` are the fields of `ReadOptions`. `report` is told what was chosen and what was skipped.
    """
    from tidemine.files.forms import read_transactions

    return read_transactions(path, ReadOptions.of(**options), report, threads)


def read_prices(path: str | PathLike[str], **options: Any) -> dict[str, float]:
    """Load a table of item and price."""
    from tidemine.files.prices import read_price_table

    return read_price_table(path, ReadOptions.of(**options))


def read_catalogue(path: str | PathLike[str], **options: Any) -> "Catalogue":
    """Load a table with a row for each item."""
    from tidemine.files.catalogues import catalogue_table

    return catalogue_table(path, ReadOptions.of(**options))
