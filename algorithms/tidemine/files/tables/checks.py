"""The checks that a line table's columns hold what their names suggest. `CHECKS` lists them all."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Floats, Ints
from tidemine.errors import InputError, option
from tidemine.files.options import ReadOptions, Report
from tidemine.files.tables.loading import Roles
from tidemine.files.tables.roles import plain
from tidemine.files.tables.table import Table
from tidemine.files.tables.times import DAY


class Lines(NamedTuple):
    """A line table that has been parsed. Each array has a value for each row."""

    table: Table
    options: ReadOptions
    roles: Roles
    numbers: dict[str, Floats]
    times: Floats | None
    firsts: Ints
    """The first row of the row's transaction."""
    places: Ints


def _id_spans_days(lines: Lines, report: Report) -> None:
    """Receipt numbers that restart each day would join unrelated sales."""
    if lines.options.id_column is not None or lines.times is None:
        return
    days, places = np.floor(lines.times / DAY), lines.places
    for row in np.flatnonzero(np.abs(days - days[lines.firsts]) >= 1)[:1]:
        column, day = lines.roles["id"][0], lines.roles["time"][0].name
        raise InputError(
            f"{lines.table.place(places[row])}: {column.name} {column.cells[column.codes[row]]} recurs on "
            f"different days (first on {lines.table.unit} {places[lines.firsts[row]]}). "
            "If the numbers restart, use "
            + option("id_column", [column.name, day])
            + "; if it is one transaction, "
            + option("id_column", column.name)
        )


def _total_is_repeated(lines: Lines, report: Report) -> None:
    """Some tills repeat the receipt's total on each of its rows. It must not pass for the line's."""
    if lines.options.amount_column is not None or "amount" not in lines.roles:
        return
    name, numbers = lines.roles["amount"][0].name, lines.numbers
    amounts = numbers["amounts"]
    later = lines.firsts != np.arange(len(amounts))
    if "total" not in plain(name) or "line" in plain(name) or not later.any():
        return
    if "prices" in numbers and np.allclose(
        amounts, numbers["prices"] * numbers.get("quantities", 1), atol=0.01
    ):
        return
    if np.array_equal(amounts, amounts[lines.firsts]):
        raise InputError(
            f"{lines.table.source}: {name} is the same on all rows of a transaction, so it may be the "
            "receipt's total: use "
            + option("amount_column", "")
            + " to leave it out, or "
            + option("amount_column", name)
            + " if it is the line's"
        )


def _price_is_a_total(lines: Lines, report: Report) -> None:
    """A "price" that grows in step with an item's quantity is the line's total."""
    numbers = lines.numbers
    if lines.options.price_column is not None or set(numbers) - {"probabilities", "costs"} != {
        "prices",
        "quantities",
    }:
        return
    item, name = lines.roles["item"][0], lines.roles["price"][0].name
    quantities, prices = numbers["quantities"], numbers["prices"]
    others = np.empty(len(item.cells), np.int64)
    others[item.codes] = np.arange(len(item.codes))
    others = others[item.codes]
    rows = np.flatnonzero((np.abs(quantities) != np.abs(quantities[others])) & (np.abs(prices) > 0))
    in_step = np.isclose(
        prices[rows] * quantities[others[rows]], prices[others[rows]] * quantities[rows], rtol=0.01
    )
    if len(rows) >= 3 and in_step.mean() > 0.8:
        raise InputError(
            f"{lines.table.source}: {name} grows with the quantity, so it may be the line's total: use "
            + option("amount_column", name)
            + ", or "
            + option("price_column", name)
            + " if it is the price of one unit"
        )


def _ids_never_repeat(lines: Lines, report: Report) -> None:
    if len(lines.firsts) >= 20 and np.array_equal(lines.firsts, np.arange(len(lines.firsts))):
        source = lines.table.source
        report(f"{source}: every row is a transaction of its own; is " + option("id_column") + " right?")


CHECKS: tuple[Callable[[Lines, Report], None], ...] = (
    _id_spans_days,
    _total_is_repeated,
    _price_is_a_total,
    _ids_never_repeat,
)
