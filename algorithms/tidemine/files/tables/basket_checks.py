"""The checks that rows really are baskets. Almost any text could be split into "items", and give nonsense."""

import re
from collections.abc import Mapping
from itertools import chain, groupby, pairwise

import numpy as np

from tidemine.errors import InputError, Message, option
from tidemine.files.options import ReadOptions, Report, ignore
from tidemine.files.tables.baskets import Baskets
from tidemine.files.tables.header import Rows, numbered_columns
from tidemine.files.tables.lists import are_lists, separator_advice
from tidemine.files.tables.numbers import are_flags
from tidemine.files.tables.table import Table
from tidemine.model.transactions import Transactions

_NUMBER = r"[-+]?\d+(?:\.\d+)?"
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}(?:[ T]\d\d?:\d\d.*)?|\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?")
_ORANGE = re.compile(rf"[^=]+= ?{_NUMBER}")
_ENDS_A_SENTENCE = re.compile(r"[a-z]{2,}[.:?!]")
_A_TABLE = Message.of(
    "a line table: name its columns with {} and {}, and use {} if its first line is data",
    *map(option, ("id_column", "item_column")),
    option("header", False),
)
_SAVE = "Save it as a line table with a column for the numbers"
# Cells that are not names, and what a file with many of them is.
_TABLE_CELLS = {_DATE: _A_TABLE, re.compile(r"[$£€]? ?-?\d*[.,]\d+ ?[$£€]?"): _A_TABLE}
OTHER_FORMS = {
    _ORANGE: f"Orange's baskets with quantities. {_SAVE}",
    re.compile(
        rf"[^:]*: ?{_NUMBER}|\D[^:]*:{_NUMBER}:{_NUMBER}"
    ): f"items with a quantity or probability after a colon. {_SAVE}",
    re.compile(rf"[^\s(\[]+[(\[]{_NUMBER}[)\]]"): f"items with numbers in brackets. {_SAVE}",
    re.compile(r"\w*\d: \D.*"): "baskets after an id and a colon. Put a comma in place of the colon",
    re.compile(r"[<\[{].*|.*[>}]|\([^)]*|[^(]*\)|.*[\x00-\x08].*"): "markup, code or lists in brackets",
}
_NOT_NAMES = {**_TABLE_CELLS, **OTHER_FORMS}


def leads_with_ids(rows: Rows) -> bool:
    """Whether the first cells repeat as a line table's ids do: in runs, or as codes of their own."""
    firsts = [row[0] for row in rows]
    runs = [cell for cell, _ in groupby(firsts)]
    has_runs = len(runs) == len(set(runs))
    if set(runs).isdisjoint(cell for row in rows for cell in row[1:]):
        are_ids = has_runs or all(re.search(r"\d", cell) and not cell.isdecimal() for cell in runs)
    else:
        are_ids = has_runs and all(map(str.isdecimal, runs))
    return are_ids and 1 < len(set(runs)) < len(firsts)


def odd_cells(rows: Rows, kinds: Mapping[re.Pattern[str], str] = _NOT_NAMES) -> str | None:
    """What the file looks like, if a third of its rows have cells of one kind that are not names."""
    cells = [cell for cell in set(chain.from_iterable(rows)) if not cell.isalnum()]
    for pattern, meaning in kinds.items():
        odd = set(filter(pattern.fullmatch, cells))
        if odd and 3 * sum(not odd.isdisjoint(row) for row in rows) >= len(rows):
            return f"with cells like {min(odd)[:60]!r}, this is not baskets. It looks like " + meaning
    return None


def check_first_rows(table: Table, layout: Baskets, options: ReadOptions) -> None:
    rows = layout.sample(table)
    if not rows or are_lists(chain.from_iterable(rows)):
        return
    if separator := options.item_separator:
        rows = [[part.strip() for cell in row for part in cell.split(separator)] for row in rows]
    may_be_joined = separator is None and 2 * sum(len(row) == 1 for row in rows) > len(rows)
    if may_be_joined and (advice := separator_advice([row[-1] for row in rows], each_is_a_transaction=True)):
        raise table.error(advice)
    is_stated = options.format == "baskets"
    if not is_stated and (odd := odd_cells(rows, OTHER_FORMS)):
        raise table.error(odd)
    if not is_stated and (odd := odd_cells([row[1:] for row in rows])):
        raise table.error(odd)
    if options.id_column is None and not layout.skipped:
        _check_first_column(table, rows, may_have_header=not layout.start and options.header is None)
    if not is_stated:
        _check_words(table, rows)


def _check_words(table: Table, rows: Rows) -> None:
    cells = list(chain.from_iterable(rows[1:]))
    if len(rows) > 2 and are_flags(cells) and any(len(set(row)) < len(row) for row in rows):
        template = "this looks like a one-hot table. It needs rows of one width, and a header or {}"
        raise table.error(Message.of(template, option("header", False)))
    if odd := odd_cells(rows):
        raise table.error(odd)
    if table.delimiter == " " and 3 * sum(map(bool, map(_ENDS_A_SENTENCE.fullmatch, cells))) > len(rows):
        raise table.error("this looks like prose, and not like any form of transactions")


def _check_first_column(table: Table, rows: Rows, *, may_have_header: bool) -> None:
    """An id, a date or a count before the items would become an item."""
    top, below = rows[0], set(chain.from_iterable(rows[1:]))
    has_header = may_have_header and below.isdisjoint(top) and not re.search(r"\d", top[0])
    body = rows[has_header:]
    firsts, others = [row[0] for row in body], [cell for row in body for cell in row[1:]]
    if len(body) < 2 or len(others) < len(body) - 1:
        return
    are_dates = all(map(_DATE.fullmatch, firsts))
    are_numbers = all(cell.isdecimal() and len(cell) < 19 for cell in firsts)
    counts_up = are_numbers and len(body) >= 5 and all(b == a + 1 for a, b in pairwise(map(int, firsts)))
    precede_words = are_numbers and 2 * sum(map(str.isdecimal, others)) < len(others)
    # Cells that never recur, where the items do. Words need more evidence than codes.
    least, most = (3, 0.75) if all(re.search(r"\d", cell) for cell in firsts) else (5, 0.5)
    are_unique = len(set(firsts) - set(others)) == len(firsts) >= least and len(set(others)) <= most * len(
        others
    )
    if are_dates or counts_up or precede_words or are_unique:
        raise table.error(
            Message.of(
                "the first column ({}, ...) seems to hold no items. If the rest of each line is a basket, "
                "use {}{} {}. If they are items, use {}",
                ", ".join(firsts[:3]),
                option("format", "baskets"),
                " " + option("header", True) if has_header else "",
                option("time_column" if are_dates else "id_column", "1"),
                option("id_column", ""),
            )
        )


def check_quantities(found: Transactions, table: Table, options: ReadOptions) -> None:
    """Orange writes a quantity only where it is not 1, so its first lines may show none."""
    if options.format is None and "=" in "".join(found.items):
        items = set(found.items)
        for item in found.items:
            if _ORANGE.fullmatch(item) and item.partition("=")[0].strip() in items:
                raise table.error(f"with cells like {item[:60]!r}, this looks like {OTHER_FORMS[_ORANGE]}")


def check_first_basket(
    found: Transactions, table: Table, layout: Baskets, options: ReadOptions, report: Report
) -> None:
    """A header or a title would count as a basket."""
    rows = [row for row in table.head[layout.start :] if any(row)]
    if options.header and options.format is None and _stands_alone(found, ignore):
        advice = "remove all but one line above the baskets, or use " + option("format", "baskets")
        raise InputError(
            f"{found.place(0)} may be a second title or header: " + advice + " if it is a basket"
        )
    if options.header is not None or layout.start or len(found) < 2 or len(rows) < 2:
        return
    first, is_full = rows[0], layout.is_padded and all(rows[0])
    recurs = set(first) <= set(chain.from_iterable(rows[1:]))
    is_series = (
        is_full and len(numbered_columns(first)[1]) == len(first) > 2 and first[0].isdecimal() and not recurs
    )
    # Some tables mark an item by repeating its column's name.
    repeats_names = is_full and all(
        c in ("", name) for row in rows for c, name in zip(row, first, strict=True)
    )
    if is_series or (repeats_names and not all(row[0] for row in rows)) or _stands_alone(found, report):
        raise table.error(
            Message.of(
                "its first line ({}) may be a header or title: use {} to skip it, or {} if it is a basket",
                repr(table.delimiter.join(first)[:60].rstrip(table.delimiter)),
                option("header", True),
                option("header", False),
            )
        )


def _stands_alone(found: Transactions, report: Report) -> bool:
    """Whether no item of the first basket recurs, where so many others do that this is hardly chance."""
    first = found[:1].codes
    if len(found) < 3 or all(found.items[code].isdecimal() for code in first.tolist()):
        return False
    counts = np.bincount(found.codes)
    if counts[first].max() > 1:
        return False
    share_alone = (np.sum(counts == 1) - len(first)) / max(len(found.codes) - len(first), 1)
    if share_alone ** len(first) <= 0.3 and share_alone <= 0.4:
        return True
    report(f"{found.place(0)} counts as a basket; if it is a header, use " + option("header", True))
    return False
