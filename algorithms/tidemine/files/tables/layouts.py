"""Telling what a table's rows are: lines, one-hot rows or baskets. Anything else is an error."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import chain

from tidemine.errors import InputError, Message, option
from tidemine.files.options import ReadOptions, Report
from tidemine.files.tables.basket_checks import (
    OTHER_FORMS,
    check_first_basket,
    check_first_rows,
    check_quantities,
    leads_with_ids,
    odd_cells,
)
from tidemine.files.tables.baskets import find_baskets, numbered_header, read_baskets
from tidemine.files.tables.header import Rows, numbered_columns, width_of
from tidemine.files.tables.lines import list_columns, to_line_transactions
from tidemine.files.tables.lists import separator_advice
from tidemine.files.tables.numbers import are_flags, is_number
from tidemine.files.tables.one_hot import find_one_hot, read_one_hot
from tidemine.files.tables.table import Table, listed
from tidemine.files.tables.usual_names import ROLES, fits, meanings, plain
from tidemine.files.tables.whole_rows import FIELDS
from tidemine.model.transactions import Transactions


def to_transactions(
    table: Table, options: ReadOptions, report: Report, scan: Callable[[], Transactions] | None = None
) -> Transactions:
    """`scan` is a quicker way to read the source if it is nothing but baskets."""
    if options.format == "baskets":
        found = _baskets(table, options, report, scan)
    elif _names_lines(table, options):
        found = _lines(table, options, report)
    elif layout := find_one_hot(table, options):
        found = read_one_hot(table, layout, options, report)
    elif options.format is None and _are_baskets(table, options):
        found = _baskets(table, options, report, scan)
    else:
        _check_header(table, options)
        found = _lines(table, options, report)
    table.bad_rows.tell(report)
    return found


def _names_lines(table: Table, options: ReadOptions) -> bool:
    """Whether the user or the header names what only a line table has."""
    if any(options.column(role) for role in ROLES if role not in FIELDS):
        return True
    names = meanings(table.names)
    has_id = bool(options.id_column) or any(fits("id", name) for name in names)
    return has_id and any(fits("item", name) for name in names) and not numbered_header(table, options)


def _are_baskets(table: Table, options: ReadOptions) -> bool:
    if numbered := numbered_header(table, options):
        rows = [[row[at] for at in numbered if at < len(row)] for row in table.sample]
        return fits("item", plain(numbered_columns(table.names)[0])) or not _are_records(rows)
    if table.has_schema:
        return len(table.names) == 1 and table.sample[:1] != [["[]"]]
    rows = [row for row in table.head if any(row)]
    if table.delimiter == " ":  # Dense data sets have baskets of one width, but not of two or three.
        is_narrow = len(rows) >= 6 and {len(row) for row in rows} in ({2}, {3})
        return not (is_narrow and leads_with_ids(rows))
    if table.header.is_recognised:
        return False
    is_joined = bool(options.item_separator) and _is_data(table, options)
    return is_joined or not _are_records(rows[bool(options.header) :])


def _are_records(rows: Rows) -> bool:
    """A table's rows are of one width, or have gaps. Baskets are ragged, or made of words that recur."""
    rows = [row for row in rows if any(row)]
    if len(rows) < 2:
        return False
    (first, *others), widths = rows, Counter(map(width_of, rows))
    has_numbers = any(cell[:1].isdigit() for row in rows for cell in row)
    if not set(filter(None, first)).isdisjoint(chain.from_iterable(others)) and not has_numbers:
        is_even = len(widths) == 1 and len(rows) > 3
        return is_even and (_repeat_cells(rows) or leads_with_ids(rows))
    width, count = widths.most_common(1)[0]
    has_optional_column = min(widths) > 1 and len(widths) < 3 and len(set(map(len, rows))) == 1
    return has_optional_column or (width > 1 and count >= 0.8 * len(rows))


def _repeat_cells(rows: Rows) -> bool:
    """Whether over a third of the rows hold some cell twice, as baskets seldom do."""
    return 3 * sum(len(set(filter(None, row))) < sum(map(bool, row)) for row in rows) > len(rows)


def _is_data(table: Table, options: ReadOptions) -> bool:
    """Whether the row that would be the header is like those below it."""
    if options.header is not None or numbered_header(table, options):
        return options.header is False
    columns = zip(table.names, zip(*table.sample, strict=False), strict=False)
    has_codes = all(re.search(r"\d", row[0]) for row in [table.names, *table.sample] if row)
    return has_codes or any(is_number(name) or name in cells for name, cells in columns if name)


def _check_header(table: Table, options: ReadOptions) -> None:
    """Raise if no column is known to hold the items, with the advice that suits the table."""
    names, rows = table.names, table.sample
    columns = list(zip(*rows, strict=False))
    if any(fits("item", name) for name in meanings(names)) or list_columns(table, options):
        return
    if odd := odd_cells([names], OTHER_FORMS):
        raise table.error(odd)
    lacks_header = options.header is None and not table.has_schema and _is_data(table, options)
    others = [name for name, cells in zip(names[1:], columns[1:], strict=False) if not are_flags(cells)]
    if lacks_header and len(columns) > 2 and not others:
        raise table.error("this looks like a one-hot table with no header: use " + option("header", False))
    if len(columns) - 1 - len(others) > max(len(others), 1) and others and not lacks_header:
        raise table.error(
            f"this looks like a one-hot table, but not all columns are items: remove {listed(others)}"
        )
    if columns and (advice := separator_advice(columns[-1], each_is_a_transaction=True)):
        raise table.error(advice)
    naming = option("id_column"), option("item_column")
    if lacks_header:
        template = (
            "this looks like a table with no header: use {}, and give its columns' numbers to {} and {}"
        )
        advice = Message.of(template, option("header", False), *naming)
        raise table.error(advice + _if_baskets([names, *rows], has_header=False))
    if not table.header.is_recognised:
        template = (
            "cannot tell which columns hold the id and the item: name them with {} and {}. Candidates: {}"
        )
        has_header = table.header.row >= 0
        raise table.error(
            Message.of(template, *naming, listed(names)) + _if_baskets(rows, has_header=has_header)
        )


def _if_baskets(rows: Rows, *, has_header: bool) -> str:
    """The advice for baskets, only where the rows could be baskets."""
    if not rows or not all(rows) or odd_cells(rows) or leads_with_ids(rows):
        return ""
    columns = list(zip(*rows, strict=False))
    words = [{cell for cell in cells if cell and not is_number(cell)} for cells in columns]
    share_words = sum(map(len, words)) > len(set().union(*words))
    if _repeat_cells(rows) or (has_header and not share_words):
        return ""
    header = " " + option("header", True) if has_header else ""
    return ". If each line is a basket, use " + option("format", "baskets") + header


def _lines(table: Table, options: ReadOptions, report: Report) -> Transactions:
    if not table.has_schema:
        if any(map(any, table.head[: max(table.header.row, 0)])):
            report(
                f"{table.source}: the rows above the header ({', '.join(table.names)[:40]}...) are not read"
            )
        wider = sum(width_of(row) > len(table.names) for row in table.sample)
        if len(table.names) <= 3 and wider >= 2 and 2 * wider >= len(table.sample):
            advice = option("format", "baskets") + " " + option("header", True)
            raise InputError(
                f"{table.source}: most rows are wider than the header. If they end in baskets, use " + advice
            )
    return to_line_transactions(table, options, report)


def _baskets(
    table: Table, options: ReadOptions, report: Report, scan: Callable[[], Transactions] | None
) -> Transactions:
    layout = find_baskets(table, options)
    check_first_rows(table, layout, options)
    if scan and not (layout.start or layout.skipped or options.item_separator):
        found = scan()
    else:
        found = read_baskets(table, layout, options, report)
    check_quantities(found, table, options)
    check_first_basket(found, table, layout, options, report)
    return found
