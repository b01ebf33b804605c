"""Columns as CSV that a spreadsheet opens without running anything."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tidemine.model.columns import Columns, ListColumn
from tidemine.output.records import Records, TokenList, by_kind

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def csv_records(columns: Columns, tags: Mapping[str, Any]) -> tuple[list[str], Records]:
    """The column names and the rows. `tags` are columns with one value throughout."""
    lists, numbers = by_kind(columns)
    cells = [
        b'"%b",' % _quoted(_inert(tag)) if isinstance(tag, str) else b"," if tag is None else b"%d," % tag
        for tag in tags.values()
    ]
    texts = [b"".join(cells) + b'"', *[b'","'] * (len(lists) - 1), b'",', *[b","] * (len(numbers) - 1), b"\n"]
    records = Records(list(map(_tokens, lists.values())), list(numbers.values()), texts, b" | ")
    return [*tags, *lists, *numbers], records


def cell_text(value: Any) -> str:
    """One value of a list. A range has dots, since a spreadsheet reads 1-2 as a date."""
    if isinstance(value, tuple):
        low, high = value
        return f"{low}..{high}" if high > low else str(low)
    return str(value)


def _inert(text: str) -> str:
    return "'" + text if text[:1] in "\t\r\n" or text.lstrip().startswith(_FORMULA_STARTS) else text


def _quoted(text: str) -> bytes:
    return text.replace('"', '""').encode()


def _tokens(column: ListColumn) -> TokenList:
    """With an apostrophe where a cell would start as a formula."""
    column = column.mapped(cell_text)
    texts, inert = column.values, list(map(_inert, column.values))
    if inert != texts:
        codes = np.array(column.codes)
        codes[column.offsets[:-1][np.diff(column.offsets) > 0]] += len(texts)
        column = ListColumn(column.offsets, codes, texts + inert)
    return TokenList.of(column, _quoted)
