"""Finding a table's header among its first rows, below any title."""

import csv
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from tidemine.files.options import ReadOptions
from tidemine.files.tables.roles import ROLES, is_known, plain

DELIMITERS = ",;\t|"
_WIDEST_LINE = 100_000


class Header(NamedTuple):
    known: int
    """How many of its names are usual ones, or were named by the user."""
    width: int
    row: int
    names: list[str]
    delimiter: str = ""

    @property
    def is_recognised(self) -> bool:
        return self.known >= 2


def split_lines(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    """Each line's cells. Every line is split by itself, so that a stray quote in a title stays there."""
    return [
        next(csv.reader([line[:_WIDEST_LINE].replace("\r", " ")], delimiter=delimiter), []) for line in lines
    ]


def find_header(rows: Sequence[Sequence[str]], options: ReadOptions) -> Header:
    """The first row with most known names; failing that, the first that is as wide as most rows."""
    stated = {plain(name) for role in ROLES for name in options.column(role) or ()} - {""}
    rows = [[name.strip() for name in row] for row in rows] or [[]]
    known = [len({plain(name) for name in row if is_known(name) or plain(name) in stated}) for row in rows]
    widths = [sum(map(bool, row)) for row in rows]
    usual = max(Counter(filter(None, widths)).items(), key=lambda pair: pair[::-1], default=(0, 0))[0]
    if max(known) >= 2:
        row = known.index(max(known))
    else:
        row = next(row for row, width in enumerate(widths) if width >= usual)
    return Header(known[row], usual, row, list(rows[row]))


def find_text_header(lines: Sequence[str], options: ReadOptions) -> Header:
    """The header under the delimiter that makes most sense of it."""
    headers = [
        find_header(split_lines(lines, delimiter), options)._replace(delimiter=delimiter)
        for delimiter in DELIMITERS
    ]
    return max(
        headers, key=lambda header: (header.known * header.is_recognised, len(header.names), header.width)
    )
