"""A table with a row for each line, gathered into transactions."""

from typing import Any

import numpy as np

from tidemine.common.arrays import Array, Floats, Ints, offsets_of
from tidemine.errors import InputError, option
from tidemine.files.options import ReadOptions, Report
from tidemine.files.tables.checks import CHECKS, Lines
from tidemine.files.tables.loading import Roles, load_roles, naming_cells
from tidemine.files.tables.numbers import decimal_mark, to_numbers
from tidemine.files.tables.roles import ROLES, choose_columns, listed, unclear_role
from tidemine.files.tables.table import CellError, Column, Table, text_of
from tidemine.files.tables.times import to_times
from tidemine.model.transactions import Transactions

_NUMBERS = {
    "quantity": "quantities",
    "price": "prices",
    "amount": "amounts",
    "cost": "costs",
    "probability": "probabilities",
}


def to_line_transactions(table: Table, options: ReadOptions, report: Report) -> Transactions:
    chosen = _choose(table, options, report)
    roles, places = load_roles(table, chosen, required=("id", "item"))
    with naming_cells(table, places):
        numbers = _numbers(table, roles, options.decimal, report)
        times = to_times(roles["time"], options.date_order) if "time" in roles else None
    owners, firsts = _group([*roles.get("key", ()), *roles["id"]])
    lines = Lines(table, options, roles, numbers, times, firsts[owners], places)
    for check in CHECKS:
        check(lines, report)
    order: Any = slice(None) if np.all(owners[1:] >= owners[:-1]) else np.argsort(owners, kind="stable")
    item = roles["item"][0]
    return Transactions(
        list(item.cells),
        offsets_of(np.bincount(owners)),
        np.array(item.codes[order], np.int32),
        times=None if times is None else times[firsts],
        keys=_joined(roles["key"], firsts) if "key" in roles else None,
        ids=_joined(roles["id"], firsts),
        labels=_labels(item, roles["label"][0]) if "label" in roles else {},
        source=table.source,
        places=places[firsts],
        **{name: values[order] for name, values in numbers.items()},
    )


def _choose(table: Table, options: ReadOptions, report: Report) -> dict[str, list[int]]:
    try:
        chosen = choose_columns(table.names, options, list(ROLES))
        used = {position for positions in chosen.values() for position in positions}
        unused = [name for position, name in enumerate(table.names) if name and position not in used]
        for role in sorted({"id", "item"} - set(chosen)):
            baskets = (
                ". If each line is a basket, use " + option("format", "baskets") + " (or spmf)"
                if table.delimiter
                else ""
            )
            raise InputError(unclear_role(role, unused or table.names).message + baskets)
    except InputError as error:
        raise InputError(f"{table.source}: " + error.message) from None
    told = (f"{role} = {' + '.join(table.names[at] for at in chosen[role])}" for role in chosen)
    report(f"{table.source}: columns {', '.join(told)}" + (f"; not used: {listed(unused)}" if unused else ""))
    return chosen


def _numbers(table: Table, roles: Roles, mark: str | None, report: Report) -> dict[str, Floats]:
    columns = {role: roles[role][0] for role in _NUMBERS if role in roles}
    mark = mark or decimal_mark(columns.values(), table.delimiter)
    numbers = {}
    for role, column in columns.items():
        values = to_numbers(column, mark, 0, 1) if role == "probability" else to_numbers(column, mark)
        if role in ("quantity", "probability") and (missing := np.isnan(values)).any():
            # An empty cell means the default, but n/a or a failed formula means that nobody knows.
            for code in np.unique(column.codes[missing]).tolist():
                if table.hides_errors or text_of(column.cells[code]):
                    raise CellError(column, code, "which is not a number (the cell may hold an error value)")
            report(
                f"{table.source}: {column.name} is empty in {missing.sum():,} of the rows, and counts as 1"
            )
            values[missing] = 1
        numbers[_NUMBERS[role]] = values
    return numbers


def _group(columns: list[Column]) -> tuple[Ints, Ints]:
    """Each row's transaction, numbered in order of appearance, and each transaction's first row."""
    groups, count = columns[0].codes, len(columns[0].cells)
    for column in columns[1:]:
        distinct, groups = np.unique(
            groups.astype(np.int64) * len(column.cells) + column.codes, return_inverse=True
        )
        count = len(distinct)
    rows = np.arange(len(groups))
    first = np.full(count, len(groups))
    np.minimum.at(first, groups, rows)
    is_first = first[groups] == rows
    return (np.cumsum(is_first) - 1)[first[groups]], np.flatnonzero(is_first)


def _joined(columns: list[Column], rows: Ints) -> Array:
    texts = [np.array(column.cells, object)[column.codes[rows]] for column in columns]
    joined: Array = texts[0]
    for text in texts[1:]:
        joined = joined + "|" + text
    joined[joined == ""] = None
    return joined


def _labels(item: Column, label: Column) -> dict[str, str]:
    """Each item's first description."""
    rows = np.flatnonzero(~label.holds(""))
    first = np.full(len(item.cells), len(item.codes))
    np.minimum.at(first, item.codes[rows], rows)
    rows = first[first < len(item.codes)]
    return dict(zip(_joined([item], rows).tolist(), _joined([label], rows).tolist(), strict=True))
