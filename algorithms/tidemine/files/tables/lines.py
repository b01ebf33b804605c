"""A table with a row for each line, gathered into transactions."""

from dataclasses import replace
from typing import Any

import numpy as np

from tidemine.common.arrays import Floats, Ints, offsets_of
from tidemine.errors import Message, option
from tidemine.files.options import ReadOptions, Report
from tidemine.files.tables import tidying
from tidemine.files.tables.checks import CHECKS, DAY_COLUMN, Lines
from tidemine.files.tables.labels import commonest_labels
from tidemine.files.tables.lists import are_lists, separator_advice
from tidemine.files.tables.numbers import NUMBER_ROLES, decimal_marks, to_numbers
from tidemine.files.tables.role_columns import RoleColumns, joined
from tidemine.files.tables.roles import Chosen, assign_roles, described, positions_of, unclear_role
from tidemine.files.tables.table import CellError, Column, Table, text_of
from tidemine.files.tables.times import DAY, to_times
from tidemine.files.tables.usual_names import CUSTOMERS, ROLES, fits, meanings, plain
from tidemine.model.transactions import Transactions


def to_line_transactions(table: Table, options: ReadOptions, report: Report) -> Transactions:
    by_day = DAY_COLUMN in (options.id_column or ())[1:] and DAY_COLUMN not in map(plain, table.names)
    rows = _tidy_rows(table, _without_day(options) if by_day else options, report)
    numbers, times = rows.parsed(lambda: (_numbers(rows, options, report), _times(rows, options)))
    if by_day:
        rows.roles["id"].append(_days(table, times))
    owners, firsts = _group([*rows.roles.get("key", ()), *rows.roles["id"]])
    starts = firsts[owners]
    checked = Lines(rows, options, numbers, times, starts, starts != np.arange(len(starts)))
    for check in CHECKS:
        check(checked, report)
    _default_to_one(rows, numbers, report)
    item = rows["item"]
    order: Any = slice(None) if np.all(owners[1:] >= owners[:-1]) else np.argsort(owners, kind="stable")
    if (empty := item.holds("")).any():  # These rows stand for empty baskets.
        order = np.arange(len(owners))[order][~empty[order]]
    lines = item.where(order) if empty.any() or "" in item.cells else item._replace(codes=item.codes[order])
    return Transactions(
        list(lines.cells),
        offsets_of(np.bincount(owners[order], minlength=len(firsts))),
        np.array(lines.codes, np.int32),
        times=None if times is None else times[firsts],
        keys=joined(rows.roles["key"], firsts) if "key" in rows else None,
        ids=joined(rows.roles["id"], firsts) if rows["id"].name else None,
        labels=_labels(rows, options, report),
        source=table.source,
        places=rows.places[firsts],
        **{NUMBER_ROLES[role]: values[order] for role, values in numbers.items()},
    )


def _without_day(options: ReadOptions) -> ReadOptions:
    return replace(options, id_column=tuple(name for name in options.id_column or () if name != DAY_COLUMN))


def _days(table: Table, times: Floats | None) -> Column:
    if times is None:
        raise table.error("there are no times to take the day from: name them with " + option("time_column"))
    latest = np.maximum.accumulate(np.where(np.isnan(times), 0, np.arange(len(times))))
    return Column(DAY_COLUMN, (times[latest] // DAY).astype("datetime64[D]"), np.arange(len(times))).texts()


def _tidy_rows(table: Table, options: ReadOptions, report: Report) -> RoleColumns:
    chosen = _with_items(table, options)
    rows = RoleColumns(table, chosen)
    if rows["item"].offsets is None:
        rows.drop_filler()
    holds_baskets = tidying.split_baskets(rows, options, report)
    if not holds_baskets and "id" not in chosen:
        chosen = {"id": _customer_as_id(rows, chosen, options)} | chosen
        rows = RoleColumns(table, chosen)
        rows.drop_filler()
    report(described(table, chosen))
    if options.item_column is None and not holds_baskets:
        tidying.name_uncoded_items(rows, report)
    tidying.fill_from_first_rows(rows, report)
    for role in ("id",) if holds_baskets else ("item", "id"):
        rows.require(role)
    tidying.drop_voided(rows, report)
    return rows


def list_columns(table: Table, options: ReadOptions) -> list[str]:
    """The names of the columns whose first cells are lists."""
    separator = options.item_separator
    columns = zip(table.names, zip(*table.sample, strict=False), strict=False)
    return [
        name for name, cells in columns if are_lists(cells) or (separator and separator in "".join(cells))
    ]


def _with_items(table: Table, options: ReadOptions) -> Chosen:
    """The roles. Where no name says which column holds the items, a single column of lists does."""
    is_open = options.item_column is None and not any(fits("item", name) for name in meanings(table.names))
    if is_open and len(lists := list_columns(table, options)) == 1:
        options = replace(options, item_column=lists[0])
    chosen = assign_roles(table, options, list(ROLES))
    if "item" not in chosen:
        raise unclear_role(table, "item" if "id" in chosen else "id", _unused(table, chosen))
    return chosen


def _unused(table: Table, chosen: Chosen) -> list[int]:
    everything = range(len(table.names))
    return sorted(set(everything) - positions_of(chosen)) or list(everything)


def _customer_as_id(rows: RoleColumns, chosen: Chosen, options: ReadOptions) -> list[int]:
    """With no receipt number, a customer's rows are one transaction. A check holds them to one day."""
    table = rows.table
    first = rows["item"].by_row(slice(200)).tolist()
    if options.item_separator is None and (advice := separator_advice(first, each_is_a_transaction=True)):
        raise table.error(f"{rows['item'].name}'s " + advice)
    customers = [at for at in _unused(table, chosen) if plain(table.names[at]) in CUSTOMERS]
    if len(customers) != 1 or "time" not in chosen or options.id_column is not None:
        raise unclear_role(table, "id", _unused(table, chosen))
    return customers


def _numbers(rows: RoleColumns, options: ReadOptions, report: Report) -> dict[str, Floats]:
    columns = {role: rows[role] for role in NUMBER_ROLES if role in rows}
    marks = decimal_marks(columns, options.decimal, rows.table.delimiter)
    numbers = {}
    for role, column in columns.items():
        try:
            numbers[role] = to_numbers(column, marks[role], *((0, 1) if role == "probability" else ()))
        except CellError as error:
            if role != "cost" or options.cost_column is not None:
                raise
            # Only profit needs costs, and it rejects a line that has none.
            report(error.message(rows.table, rows.places) + "; the column is not used")
            del rows.roles[role]
        if role in ("quantity", "probability"):
            # An empty cell means the default, but n/a or a failed formula means that nobody knows.
            gaps = np.unique(column.codes[np.isnan(numbers[role])]).tolist()
            if unknown := [code for code in gaps if text_of(column.cells[code])]:
                raise CellError(column, unknown, "which is not a number")
    return numbers


def _default_to_one(rows: RoleColumns, numbers: dict[str, Floats], report: Report) -> None:
    for role in ("quantity", "probability"):
        if role in numbers and (gaps := np.isnan(numbers[role])).any():
            name, count = rows[role].name, gaps.sum()
            report(f"{rows.table.source}: {name} is empty in {count:,} of the rows, and counts as 1")
            numbers[role][gaps] = 1


def _times(rows: RoleColumns, options: ReadOptions) -> Floats | None:
    return to_times(rows.roles["time"], options.date_order) if "time" in rows else None


def _group(columns: list[Column]) -> tuple[Ints, Ints]:
    """Each row's transaction, numbered in order of appearance, and each transaction's first row."""
    groups, count = columns[0].codes, len(columns[0].cells)
    for column in columns[1:]:
        pairs = groups.astype(np.int64) * len(column.cells) + column.codes
        distinct, groups = np.unique(pairs, return_inverse=True)
        count = len(distinct)
    rows = np.arange(len(groups))
    first = np.full(count, len(groups))
    np.minimum.at(first, groups, rows)
    is_first = first[groups] == rows
    return (np.cumsum(is_first) - 1)[first[groups]], np.flatnonzero(is_first)


def _labels(rows: RoleColumns, options: ReadOptions, report: Report) -> dict[str, str]:
    """A column that was only recognised must describe the items, and not, say, a category's products."""
    if "label" not in rows:
        return {}
    item, label = rows["item"], rows["label"]
    labels, agreeing = commonest_labels(item, label)
    least = 0.5 if fits("item", meanings([item.name])[0]) else 0.98
    if options.label_column is None and agreeing < least:
        template = "{}: {} is not used, as it varies within each {}; {} uses it all the same"
        report(
            Message.of(template, rows.table.source, label.name, item.name, option("label_column", label.name))
        )
        return {}
    return labels
