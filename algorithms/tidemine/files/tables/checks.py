"""Checks that a column recognised by its name really holds what the name suggests."""

import numpy as np

from tidemine.common.arrays import Floats, Ints
from tidemine.errors import InputError, option
from tidemine.files.tables.loading import Roles
from tidemine.files.tables.roles import plain
from tidemine.files.tables.table import Table
from tidemine.files.tables.times import DAY


def check_days(table: Table, roles: Roles, times: Floats, firsts: Ints, places: Ints) -> None:
    """Receipt numbers that restart each day would join unrelated sales. `firsts` is each row's first row."""
    days = np.floor(times / DAY)
    for row in np.flatnonzero(np.abs(days - days[firsts]) >= 1)[:1]:
        column, day = roles["id"][0], roles["time"][0].name
        raise InputError(
            f"{table.place(places[row])}: {column.name} {column.cells[column.codes[row]]} recurs on "
            f"different days (first on {table.unit} {places[firsts[row]]}). If the numbers restart, use "
            + option("id_column", [column.name, day])
            + "; if it is one transaction, "
            + option("id_column", column.name)
        )


def check_totals(table: Table, name: str, numbers: dict[str, Floats], firsts: Ints) -> None:
    """Some tills repeat the receipt's total on each of its rows. It must not pass for the line's."""
    amounts = numbers["amounts"]
    later = firsts != np.arange(len(firsts))
    if "total" not in plain(name) or "line" in plain(name) or not later.any():
        return
    if "prices" in numbers and np.allclose(
        amounts, numbers["prices"] * numbers.get("quantities", 1), atol=0.01
    ):
        return
    if np.array_equal(amounts, amounts[firsts]):
        raise InputError(
            f"{table.source}: {name} is the same on all rows of a transaction, so it may be the receipt's "
            "total: use "
            + option("amount_column", "")
            + " to leave it out, or "
            + option("amount_column", name)
            + " if it is the line's"
        )


def check_unit_prices(table: Table, roles: Roles, quantities: Floats, prices: Floats) -> None:
    """A "price" that grows in step with an item's quantity is the line's total."""
    item, name = roles["item"][0], roles["price"][0].name
    others = np.empty(len(item.cells), np.int64)
    others[item.codes] = np.arange(len(item.codes))
    others = others[item.codes]
    rows = np.flatnonzero((np.abs(quantities) != np.abs(quantities[others])) & (np.abs(prices) > 0))
    in_step = np.isclose(
        prices[rows] * quantities[others[rows]], prices[others[rows]] * quantities[rows], rtol=0.01
    )
    if len(rows) >= 3 and in_step.mean() > 0.8:
        raise InputError(
            f"{table.source}: {name} grows with the quantity, so it may be the line's total: "
            "use "
            + option("amount_column", name)
            + ", or "
            + option("price_column", name)
            + " if it is the price of one unit"
        )
