"""Columns as CSV that a spreadsheet opens without running anything."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tidemine.model.columns import Columns, ListColumn, TextColumn
from tidemine.output.records import Records, TokenList, by_kind
from tidemine.output.tags import TRAILING_TAGS, column_order

SEPARATOR = " | "
"""Between the values of a list in one cell."""
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
_CONTROLS = ("\t", "\r", "\n")


def csv_records(columns: Columns, tags: Mapping[str, Any]) -> tuple[list[str], Records]:
    """The column names and the rows. `tags` are columns with one value throughout."""
    lists, numbers = by_kind(columns)
    before = b"".join(_tag_cell(tag) + b"," for name, tag in tags.items() if name not in TRAILING_TAGS)
    after = b"".join(b"," + _tag_cell(tag) for name, tag in tags.items() if name in TRAILING_TAGS)
    texts = [before + b'"', *[b'","'] * (len(lists) - 1), b'",', *[b","] * (len(numbers) - 1), after + b"\n"]
    records = Records(list(map(_tokens, lists.values())), list(numbers.values()), texts, SEPARATOR.encode())
    return column_order([*lists, *numbers], tags), records


def _tag_cell(tag: str | int | None) -> bytes:
    return b'"%b"' % _quoted(_inert(tag)) if isinstance(tag, str) else b"" if tag is None else b"%d" % tag


def cell_text(value: Any) -> str:
    """One value of a list. A range has dots, since a spreadsheet reads 1-2 as a date."""
    if isinstance(value, tuple):
        low, high = value
        return f"{low}..{high}" if high > low else str(low)
    return str(value)


def cell_texts(column: ListColumn) -> list[str]:
    """Each row's list as the text of one cell."""
    if isinstance(column, TextColumn):
        return column.tolist()
    return list(map(SEPARATOR.join, column.mapped(cell_text).tolist()))


def _inert(text: str) -> str:
    return "'" + text if text.startswith(_CONTROLS) or text.lstrip().startswith(_FORMULA_STARTS) else text


def _quoted(text: str) -> bytes:
    return text.replace('"', '""').encode()


def _tokens(column: ListColumn) -> TokenList:
    """With an apostrophe where a cell would start as a formula."""
    column = column.mapped(cell_text)
    texts = column.values
    inert = list(map(_inert, texts))
    if inert != texts:
        codes = np.array(column.codes)
        codes[column.offsets[:-1][np.diff(column.offsets) > 0]] += len(texts)
        column = ListColumn(column.offsets, codes, texts + inert)
    return TokenList.of(column, _quoted)
