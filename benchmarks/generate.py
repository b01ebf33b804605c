"""Seeded transactions, and the files and events that hold them."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import orjson

from tidemine.common.arrays import Array, offsets_of
from tidemine.model.transactions import Transactions


def _valued(random: np.random.Generator, rows: Array, codes: Array, count: int, items: int) -> Transactions:
    """Each item once in a row, with log-normal prices, quantities 1 to 5 and probabilities from 0.5."""
    lines = np.sort(rows * items + codes)
    rows, codes = np.divmod(lines[np.diff(lines, prepend=-1) > 0], items)
    return Transactions(
        items=[str(code + 1) for code in range(items)],
        offsets=offsets_of(np.bincount(rows, minlength=count)),
        codes=codes.astype(np.int32),
        quantities=random.integers(1, 6, len(codes)).astype(float),
        prices=np.ceil(random.lognormal(1.5, 0.8, items))[codes],
        probabilities=random.integers(50, 101, len(codes)) / 100,
    )


def _popular(random: np.random.Generator, choices: int, size: int | tuple[int, int]) -> Array:
    weights = 1 / np.arange(5, choices + 5)
    return random.choice(choices, size, p=weights / weights.sum())


def sparse(count: int, seed: int, items: int = 5000) -> Transactions:
    """A shop's baskets of about 8 lines: a few best sellers, a long tail, and items that go together."""
    random = np.random.default_rng(seed)
    combinations = _popular(random, items, (items // 5, 5))
    chosen = combinations[_popular(random, len(combinations), count)]
    combined_rows, places = np.nonzero(random.random(chosen.shape) < 0.6)
    other_rows = np.repeat(np.arange(count), random.geometric(0.2, count))
    rows = np.concatenate([combined_rows, other_rows])
    codes = np.concatenate([chosen[combined_rows, places], _popular(random, items, len(other_rows))])
    return _valued(random, rows, codes, count, items)


def dense(count: int, seed: int, attributes: int = 24) -> Transactions:
    """Records with one of three values for every attribute, most of them close to one of a few types."""
    random = np.random.default_rng(seed)
    types = random.choice(3, (8, attributes), p=[0.75, 0.2, 0.05])
    values = types[random.integers(len(types), size=count)]
    values = np.where(random.random(values.shape) < 0.1, random.integers(3, size=values.shape), values)
    codes = (values + 3 * np.arange(attributes)).ravel()
    return _valued(random, np.repeat(np.arange(count), attributes), codes, count, 3 * attributes)


def eight_lines(count: int, seed: int, items: int = 5000) -> Transactions:
    """Baskets of exactly eight lines, one from each eighth of the items."""
    random = np.random.default_rng(seed)
    codes = (8 * _popular(random, items // 8, (count, 8)) + np.arange(8)).ravel()
    return _valued(random, np.repeat(np.arange(count), 8), codes, count, items)


def keyed(transactions: Transactions, keys: int) -> Transactions:
    """The transactions, dealt out to this many stores."""
    names = np.array([f"store {number}" for number in range(keys)], object)
    return replace(transactions, keys=names[np.arange(len(transactions)) % keys])


def _rows(transactions: Transactions, lines: list) -> list[list]:
    return [lines[start:end] for start, end in pairwise(transactions.offsets.tolist())]


def _names(transactions: Transactions) -> list[str]:
    return np.array(transactions.items, object)[transactions.codes].tolist()


def write_spmf(transactions: Transactions, form: str, path: Path) -> Path:
    """Write in the form `utility`, `uncertain`, `quantities` or `baskets`."""
    lines = _names(transactions)
    if form == "uncertain":
        lines = list(map("{}({:.2f})".format, lines, transactions.probabilities.tolist()))
    if form == "quantities":
        lines = list(map("{},{:.0f}".format, lines, transactions.quantities.tolist()))
    rows = list(map(" ".join, _rows(transactions, lines)))
    if form == "utility":
        utilities = _rows(transactions, (transactions.quantities * transactions.prices).astype(int).tolist())
        rows = [
            f"{row}:{sum(own)}:{' '.join(map(str, own))}" for row, own in zip(rows, utilities, strict=True)
        ]
    path.write_text("\n".join(rows) + "\n")
    return path


def write_prices(transactions: Transactions, path: Path) -> Path:
    prices = dict(zip(_names(transactions), transactions.prices.tolist(), strict=True))
    path.write_text("item,price\n" + "".join(f"{item},{price:.0f}\n" for item, price in prices.items()))
    return path


def line_table(transactions: Transactions) -> dict[str, Array]:
    """The columns of a table with a row for each line."""
    return {
        "invoice": np.repeat(np.arange(len(transactions)), np.diff(transactions.offsets)),
        "item": np.array(transactions.items)[transactions.codes],
        "quantity": transactions.quantities,
        "price": transactions.prices,
    }


def events(transactions: Transactions, first_id: int = 0) -> list[bytes]:
    """Events as a till would send them: an id, and lines with a quantity and a price."""
    columns = _names(transactions), transactions.quantities.astype(int).tolist(), transactions.prices.tolist()
    lines = [
        {"item": item, "quantity": quantity, "price": price}
        for item, quantity, price in zip(*columns, strict=True)
    ]
    # The copy drops the spare room that orjson leaves after each text.
    return [
        bytes(memoryview(orjson.dumps({"id": str(number), "items": row})))
        for number, row in enumerate(_rows(transactions, lines), first_id)
    ]
