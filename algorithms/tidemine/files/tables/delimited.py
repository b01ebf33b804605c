"""Delimited text as a table. Arrow parses columns; rows of uneven widths are the csv module's."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tidemine.common.arrays import Ints
from tidemine.files.bad_rows import BadRows
from tidemine.files.options import ReadOptions
from tidemine.files.source import Source, reading
from tidemine.files.tables.header import find_header, usual_width
from tidemine.files.tables.lists import are_lists
from tidemine.files.tables.table import Column, Header, Table

BLANKS = " "
_DELIMITERS = "\t;|,"  # The later ones are likelier to stand inside a cell, so the earlier win a tie.
_WHOLE_LINES = "\x1f"
_WIDEST_LINE = 100_000
_EXCELS_HINT = re.compile(r"\Asep=.(?=\r?$)", re.MULTILINE)


def text_table(source: Source, options: ReadOptions) -> Table:
    lines = [_EXCELS_HINT.sub("", line[:_WIDEST_LINE]) for line in source.head()]
    delimiter = _delimiter(source, lines, options)
    head = _split(lines, delimiter)
    if _has_row_numbers(head):
        head[0].insert(0, "")
    header, bad_rows = find_header(head, options), BadRows(options.skip_bad_rows)

    def load_rows() -> tuple[Sequence[Sequence[str]], Ints]:
        rows = _all_rows(source, delimiter)
        return rows, np.arange(len(rows)) + 1

    def load_columns(positions: list[int]) -> tuple[list[Column], Ints]:
        return _columns(source, header, delimiter, positions, bad_rows)

    return Table(source.name, header, lambda: head, load_columns, load_rows, bad_rows, delimiter)


def _has_row_numbers(head: list[list[str]]) -> bool:
    """R numbers the rows, and gives that column no place in the header."""
    rows = enumerate(filter(any, head[1:]), 1)
    return len(head) > 2 and all(
        row[0] == str(number) and len(row) == len(head[0]) + 1 for number, row in rows
    )


def _delimiter(source: Source, lines: list[str], options: ReadOptions) -> str:
    """The one that gives a known header; else the one that parts most lines."""
    if are_lists([line.strip() for line in lines]):
        return _WHOLE_LINES
    code = [line for line in lines if not _is_comment(line)]
    is_tabbed_table = options.header is False and "\t" in "".join(code)
    if any(code) and all(re.fullmatch(r"[\d\s]*", line) for line in code) and not is_tabbed_table:
        return BLANKS  # Item numbers, parted by blanks or tabs.
    scores = {}
    for delimiter in _DELIMITERS:
        if any(delimiter in line for line in (lines if source.is_named_table else code)):
            rows = _split(lines, delimiter)
            header, parted = find_header(rows, options), sum(len(row) > 1 for row in rows)
            is_free = parted > 0 and delimiter != options.item_separator
            scores[delimiter] = (header.known * header.is_recognised, is_free, parted, usual_width(rows))
    return max(scores, key=scores.__getitem__, default="," if source.is_named_table else BLANKS)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "%", "@"))


def _split(lines: list[str], delimiter: str) -> list[list[str]]:
    """Each line's cells. Every line is split by itself, so that a stray quote in a title stays there."""
    if delimiter == BLANKS:
        return [[] if _is_comment(line) else line.split() for line in lines]
    readers = (
        csv.reader([line.replace("\r", " ")], delimiter=delimiter, skipinitialspace=True) for line in lines
    )
    return [list(map(str.strip, next(reader, []))) for reader in readers]


def _all_rows(source: Source, delimiter: str) -> list[list[str]]:
    text = _EXCELS_HINT.sub("", source.data.decode().rstrip("\x1a"), 1)
    if delimiter == BLANKS:
        return _split(text.split("\n"), delimiter)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    try:
        return list(reader)
    except csv.Error as error:
        raise source.error(reader.line_num, f"cannot be split into items: {error}") from None


def _columns(
    source: Source, header: Header, delimiter: str, positions: list[int], bad_rows: BadRows
) -> tuple[list[Column], Ints]:
    # Arrow takes long to import, and baskets never need it.
    from tidemine.files.tables.arrow import FAULTS, ArrowInvalid, read_csv

    start = 0
    for _ in range(header.row + 1):
        start = source.data.find(b"\n", start) + 1 or len(source.data)
    body = memoryview(source.data)[start:] or memoryview(b"\n")
    lines = source.data.count(b"\n", start, len(source.data) - 1) + 1
    how: dict[str, Any] = {"names": header.names, "delimiter": delimiter, "positions": positions}
    with reading(source.name, *FAULTS):
        with suppress(ArrowInvalid):
            columns = read_csv(body, **how, skips_misfits=False)
            if len(columns[0].codes) == lines:
                return columns, np.arange(lines) + header.row + 2
        places = _checked_rows(source, header, delimiter, body, bad_rows)
        return read_csv(body, **how, skips_misfits=True), places


def _checked_rows(
    source: Source, header: Header, delimiter: str, body: memoryview, bad_rows: BadRows
) -> Ints:
    """Each row's line, where rows and lines differ. Arrow would let an open quote swallow rows unseen."""
    reader = csv.reader(io.StringIO(str(body, "utf-8"), newline=""), delimiter=delimiter, strict=True)
    places, line, width = [], header.row + 2, len(header.names)
    misfits, fault = [], ""
    try:
        for row in reader:
            if len(row) in (0, width):
                places.append(line)
            elif "".join(row).strip(" \t\x1a"):
                misfits.append(line)
                fault = (
                    fault
                    or f"the table has {width} columns, this row {len(row)}: {delimiter.join(row)[:80]!r}"
                )
            line = header.row + 2 + reader.line_num
    except csv.Error:
        raise source.error(line, "a quote opens a cell here, and is not closed at that cell's end") from None
    if misfits:
        bad_rows.add(
            misfits, f"{source.name}, line {misfits[0]}: {fault}", advises=len(misfits) <= len(places)
        )
    return np.array(places, np.int64)
