"""Transactions as plain Python, to compare them by, and the settings of the property tests."""

import io
import os
from itertools import pairwise

import openpyxl
from hypothesis import HealthCheck, settings

_ROUNDS = int(os.environ.get("TIDEMINE_TEST_ROUNDS", "1"))
examples = settings(
    max_examples=150 * _ROUNDS,
    derandomize=_ROUNDS == 1,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)


def baskets(transactions, *columns):
    """Each transaction's items, or (item, value, ...) with the named columns. NaN becomes None."""
    lines = [transactions.items[code] for code in transactions.codes]
    if columns:
        values = ([None if x != x else x for x in getattr(transactions, name).tolist()] for name in columns)
        lines = list(zip(lines, *values, strict=True))
    return [lines[start:end] for start, end in pairwise(transactions.offsets)]


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()
