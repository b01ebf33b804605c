"""Finding a table's header among its first rows, below any title."""

import re
from collections import Counter
from collections.abc import Sequence

from tidemine.files.options import ReadOptions
from tidemine.files.tables.table import Header
from tidemine.files.tables.usual_names import ROLES, is_known, plain

Rows = Sequence[Sequence[str]]
_NUMBERED = re.compile(r"(\D*?)[ _.#-]?(\d{1,5})")


def width_of(row: Sequence[str]) -> int:
    """Up to its last filled cell."""
    return next((len(row) - back for back, cell in enumerate(reversed(row)) if cell), 0)


def usual_width(rows: Rows) -> int:
    widths = Counter(filter(None, map(width_of, rows)))
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_header(rows: Rows, options: ReadOptions) -> Header:
    """The first row with most known names; failing that, the first that is wider than a title."""
    rows = rows or [[]]
    if options.header is False:
        count = max(map(len, rows))
        return Header(-1, [str(number + 1) for number in range(count)])
    stated = {plain(name) for role in ROLES for name in options.column(role) or ()} - {""}
    is_name = {cell: is_known(cell) or plain(cell) in stated for cell in set().union(*rows)}
    known = [len({plain(name) for name in row if is_name[name]}) for row in rows]
    if max(known) >= 2:
        row = known.index(max(known))
    else:
        widths = list(map(width_of, rows))
        least = max(usual_width(rows), min(max(widths), 2))
        row = next(row for row, width in enumerate(widths) if width >= least)
    return Header(row, list(rows[row]), known[row])


def numbered_columns(names: Sequence[str]) -> tuple[str, list[int]]:
    """The stem and positions of a series like Item 1, Item 2 or 0, 1, 2, if it is at least half the names."""
    found = {at: match for at, name in enumerate(names) if (match := _NUMBERED.fullmatch(name))}
    found = {at: match for at, match in found.items() if match[0] != "Unnamed: 0"}
    numbers = [int(match[2]) for match in found.values()]
    stems = {match[1] for match in found.values()}
    if len(stems) != 1 or 2 * len(found) < max(len(names), 4) or numbers[0] > 1:
        return "", []
    is_series = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    return (stems.pop(), list(found)) if is_series else ("", [])


def has_stem(cell: str, stem: str) -> bool:
    return (match := _NUMBERED.fullmatch(cell)) is not None and match[1] == stem
