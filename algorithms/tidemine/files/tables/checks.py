"""The checks that a line table's columns hold what their names suggest. `CHECKS` lists them all.

A check stops the reading, or makes a remark. It may also take a column of numbers out of use.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Bools, Floats, Ints
from tidemine.errors import InputError, Message, option
from tidemine.files.options import ReadOptions, Report
from tidemine.files.tables.lists import separator_advice
from tidemine.files.tables.role_columns import RoleColumns
from tidemine.files.tables.times import DAY
from tidemine.files.tables.usual_names import CUSTOMERS, plain

DAY_COLUMN = "day"
"""As a further id column, this stands for the day of each row's time, unless a column has that name."""


class Lines(NamedTuple):
    """A line table that has been parsed. Each array has a value for each row."""

    rows: RoleColumns
    options: ReadOptions
    numbers: dict[str, Floats]
    """By role; NaN where a cell is empty."""
    times: Floats | None
    firsts: Ints
    """The first row of the row's transaction."""
    is_later: Bools
    """The row is not the first of its transaction."""

    def error(self, template: str, *parts: object) -> InputError:
        return self.rows.table.error(Message.of(template, *parts))

    def is_recognised(self, role: str) -> bool:
        """Whether this role's numbers are in use, and by their column's name alone."""
        return role in self.numbers and self.options.column(role) is None


def _cells_hold_baskets(lines: Lines, report: Report) -> None:
    item = lines.rows["item"]
    if lines.options.item_separator is None:
        cells = [item.cells[code] for code in item.codes[:200].tolist()]
        if advice := separator_advice(cells, each_is_a_transaction=not lines.is_later.any()):
            raise lines.error("{}'s {}", item.name, advice)


def _id_spans_days(lines: Lines, report: Report) -> None:
    """Receipt numbers that restart each day, or a customer's number, would join unrelated sales."""
    if lines.times is None:
        return
    rows, days = lines.rows, np.floor(lines.times / DAY)
    for row in np.flatnonzero(np.abs(days - days[lines.firsts]) >= 1)[:1]:
        ids, time = rows["id"], rows["time"]
        # A column with times of day in it would cut a receipt wherever the clock ticks.
        is_date = len(rows.roles["time"]) > 1 or not np.any(lines.times % DAY > 0)
        names = [*(column.name for column in rows.roles["id"]), time.name if is_date else DAY_COLUMN]
        fault = Message.of(
            "{}: {} {} recurs on different days (first at {}). For a transaction on each day, use {}",
            rows.table.place(rows.places[row]),
            ids.name,
            ids.cells[ids.codes[row]],
            rows.table.place(rows.places[lines.firsts[row]]).rpartition(", ")[2],
            option("id_column", names),
        )
        if plain(ids.name) in CUSTOMERS:
            raise InputError(fault + "; for one over all days, " + option("time_column", ""))
        if lines.options.id_column is None:
            raise InputError(fault + "; if it is one transaction, " + option("id_column", ids.name))
        report(fault)


def _key_is_missing_in_places(lines: Lines, report: Report) -> None:
    if "key" in lines.rows and (gaps := lines.rows["key"].holds("")).any():
        ids, source = lines.rows["id"], lines.rows.table.source
        for code in np.intersect1d(ids.codes[gaps], ids.codes[~gaps])[:1]:
            name, key = ids.cells[code], lines.rows["key"].name
            report(f"{source}: {ids.name} {name} has rows with a {key} and without, which are kept apart")


def _amount_may_be_a_count(lines: Lines, report: Report) -> None:
    """Beside a price and no quantity, "amount" is as often the number of units as the line's total."""
    has_no_quantity = "quantity" not in lines.numbers and lines.options.quantity_column is None
    name = lines.rows["amount"].name if lines.is_recognised("amount") else ""
    if plain(name) == "amount" and "price" in lines.numbers and has_no_quantity:
        choices = option("quantity_column", name), option("amount_column", name)
        raise lines.error("{} may be the quantity or the line's total: use {} or {}", repr(name), *choices)


def _total_is_on_first_rows(lines: Lines, report: Report) -> None:
    """Web shops write the order's total on its first row. It must not pass for that line's."""
    if "amount" not in lines.numbers or not lines.is_later.any():
        return
    gaps = np.isnan(lines.numbers["amount"])
    if gaps[lines.is_later].all() and not gaps[lines.firsts[lines.is_later]].any():
        fault = f"{lines.rows['amount'].name} is only on each transaction's first row, so it is not a line's"
        if not lines.is_recognised("amount") or "price" not in lines.numbers:
            advice = option("amount_column", ""), option("price_column")
            raise lines.error("{}: leave it out with {}, and name any prices with {}", fault, *advice)
        del lines.numbers["amount"]
        report(f"{lines.rows.table.source}: {fault}, and is not used")


def _total_is_repeated(lines: Lines, report: Report) -> None:
    """Some tills repeat the receipt's total on each of its rows."""
    if not lines.is_recognised("amount") or not lines.is_later.any():
        return
    name, numbers = lines.rows["amount"].name, lines.numbers
    amounts = numbers["amount"]
    if "line" in plain(name) or not np.array_equal(amounts, amounts[lines.firsts]):
        return
    if "total" not in plain(name) and len(np.unique(amounts[lines.is_later])) < 3:
        return
    if "price" not in numbers or not np.allclose(amounts, numbers["price"] * _quantities(lines), atol=0.01):
        raise lines.error(
            "{} is the same on all rows of a transaction, so it may be the receipt's total: "
            "use {} to leave it out, or {} if it is the line's",
            name,
            option("amount_column", ""),
            option("amount_column", name),
        )


def _price_is_a_total(lines: Lines, report: Report) -> None:
    if lines.is_recognised("price") and "amount" not in lines.numbers and _grows(lines, "price"):
        name = lines.rows["price"].name
        raise lines.error(
            "{} grows with the quantity, so it may be the line's total: use {}, or {} if it is for a unit",
            name,
            option("amount_column", name),
            option("price_column", name),
        )


def _cost_is_a_total(lines: Lines, report: Report) -> None:
    if lines.is_recognised("cost") and _grows(lines, "cost"):
        del lines.numbers["cost"]
        name = lines.rows["cost"].name
        report(
            f"{lines.rows.table.source}: {name} is not used: it grows with the quantity, unlike a unit's cost"
        )


def _ids_never_repeat(lines: Lines, report: Report) -> None:
    if len(lines.firsts) >= 20 and not lines.is_later.any():
        source = lines.rows.table.source
        report(f"{source}: every row is a transaction of its own; is " + option("id_column") + " right?")


def _quantities(lines: Lines) -> Floats | float:
    return np.nan_to_num(lines.numbers["quantity"], nan=1) if "quantity" in lines.numbers else 1.0


def _grows(lines: Lines, role: str) -> bool:
    """Whether this role's numbers keep in step with the quantity, among the rows of one item."""
    if "quantity" not in lines.numbers:
        return False
    # The first rows are evidence enough.
    codes = lines.rows["item"].codes[:50_000]
    quantities, values = lines.numbers["quantity"][: len(codes)], lines.numbers[role][: len(codes)]
    last = np.empty(len(lines.rows["item"].cells), np.int64)
    last[codes] = np.arange(len(codes))
    others = last[codes]
    rows = np.flatnonzero(
        (np.abs(np.abs(quantities) - np.abs(quantities[others])) > 0) & (np.abs(values) > 0)
    )
    in_step = np.isclose(
        values[rows] * quantities[others[rows]], values[others[rows]] * quantities[rows], rtol=0.01
    )
    return len(rows) >= 3 and bool(in_step.mean() > 0.8)


CHECKS: tuple[Callable[[Lines, Report], None], ...] = (
    _cells_hold_baskets,
    _id_spans_days,
    _key_is_missing_in_places,
    _amount_may_be_a_count,
    _total_is_on_first_rows,
    _total_is_repeated,
    _price_is_a_total,
    _cost_is_a_total,
    _ids_never_repeat,
)
