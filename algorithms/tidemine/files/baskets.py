"""Files with a basket on each line, its items parted by commas, semicolons or tabs."""

import csv
import io
import re
from collections import Counter
from itertools import chain

import numpy as np

from tidemine.common.arrays import offsets_of
from tidemine.common.interning import intern
from tidemine.files.options import ReadOptions, Report
from tidemine.files.source import Source
from tidemine.files.tables.header import DELIMITERS, find_text_header, split_lines
from tidemine.model.transactions import Transactions


def delimiter_of(lines: list[str]) -> str | None:
    """The delimiter that most lines hold, if any does."""
    held = {delimiter: sum(delimiter in line for line in lines) for delimiter in DELIMITERS}
    return max(held, key=held.__getitem__) if any(held.values()) else None


def looks_like_table(source: Source) -> bool:
    """A table has a header that we know, or rows that are nearly all of one width. Baskets are ragged."""
    lines = source.head()
    if find_text_header(lines, ReadOptions()).is_recognised:
        return True
    rows = [row for row in split_lines(lines, delimiter_of(lines) or ",") if any(row)]
    if len(rows) < 2 or _share_words(rows):
        return False
    widths = Counter(max(place for place, cell in enumerate(row, 1) if cell) for row in rows)
    width, count = widths.most_common(1)[0]
    has_optional_columns = min(widths) > 1 and all(len(row) == len(rows[0]) for row in rows)
    return has_optional_columns or (width > 1 and count >= 0.8 * len(rows))


def _share_words(rows: list[list[str]]) -> bool:
    """A header's names do not recur below it, and a table has some numbers."""
    first, *others = rows
    recurs = set(filter(None, first)) & set(chain.from_iterable(others))
    return bool(recurs) and not any(cell[:1].isdigit() for row in rows for cell in row)


def read_baskets(source: Source, report: Report) -> Transactions:
    delimiter = delimiter_of(source.head()) or ","
    text = io.StringIO(re.sub(r"\Asep=.(?=\r?\n)", "", source.data.decode()), newline="")  # Excel's hint.
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        rows = list(reader)
    except csv.Error as error:
        raise source.error(reader.line_num, f"cannot be split into items: {error}") from None
    items, codes = intern(["", *chain.from_iterable(rows)], str.strip)
    filled = codes[1:] > 0  # Spreadsheets pad short baskets with empty cells.
    offsets = offsets_of(filled)[offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))]
    kept = np.flatnonzero(np.diff(offsets))
    report(f"{source.name}: read as one basket on each line, with no header")
    offsets = np.append(offsets[kept], offsets[-1])
    return Transactions(items[1:], offsets, codes[1:][filled] - 1, source=source.name, places=kept + 1)
