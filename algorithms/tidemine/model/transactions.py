"""Transactions as they were written, in columns: what every reader makes and every miner takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tidemine.common.arrays import Array, Codes, Floats, Ints, offsets_of, select_rows
from tidemine.common.interning import intern

# Each column, with its value where nothing is stated.
_LINE_COLUMNS = {
    "codes": 0,
    "quantities": 1.0,
    "prices": np.nan,
    "amounts": np.nan,
    "costs": np.nan,
    "probabilities": 1.0,
}
_TRANSACTION_COLUMNS = {
    "times": np.nan,
    "received": np.nan,
    "keys": None,
    "ids": None,
    "places": 0,
    "actions": 0,
}

ADD, VOID, REVISE, SEPARATE = range(4)
"""What an event does. `ADD` follows `id_rule`, and `SEPARATE` never revises.

`VOID` and `REVISE` take back or replace the transaction with the event's key and id, whatever `id_rule` is,
and are skipped if the window has none.
"""
ID_RULES = ("timed", "unique", "repeat")


@dataclass(frozen=True, eq=False, repr=False)
class Transactions:
    """A run of transactions. Index it with a slice, a mask or positions to get some of them.

    Transaction t has the lines `offsets[t]:offsets[t + 1]`. A column that no line or transaction
    states is None. Arrays are contiguous, and nothing changes them.
    """

    items: list[str]
    """Distinct item names; `codes` indexes them."""
    offsets: Ints
    codes: Codes
    quantities: Floats | None = None
    prices: Floats | None = None
    """NaN where a line has none, as in `amounts`."""
    amounts: Floats | None = None
    probabilities: Floats | None = None
    times: Floats | None = None
    """Unix seconds that the transactions state themselves; NaN where one does not."""
    received: Floats | None = None
    """Unix seconds to use where `times` has none. They are no part of a transaction's content."""
    keys: Array | None = None
    """Objects, each text or None, as in `ids`."""
    ids: Array | None = None
    are_events: bool = False
    """Events can be delivered twice, so miners skip those that repeat an id and its content."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Descriptions of items, for people."""
    source: str = ""
    places: Ints | None = None
    """The line of `source` at which each transaction starts."""
    unit: str = "line"
    """What `places` count."""
    costs: Floats | None = None
    """Of one unit; NaN where a line has none."""
    actions: Array | None = None
    """Eight-bit numbers: `ADD`, `VOID`, `REVISE` or `SEPARATE`."""
    id_rule: str = "timed"
    """When a known key and id make a revision: at the same time, always (`unique`) or never (`repeat`)."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: int | slice | Array) -> "Transactions":
        if isinstance(rows, int | np.integer):
            rows = np.array([rows])
        offsets, lines = select_rows(self.offsets, rows)
        columns: dict[str, Any] = {}
        for names, index in ((_LINE_COLUMNS, lines), (_TRANSACTION_COLUMNS, rows)):
            for name in names:
                if (column := getattr(self, name)) is not None:
                    columns[name] = np.ascontiguousarray(column[index])
        return replace(self, offsets=offsets, **columns)

    @staticmethod
    def concat(parts: Sequence["Transactions"]) -> "Transactions":
        """One run after another. What is no column comes from the last."""
        items, shared = intern([item for part in parts for item in part.items])
        firsts = offsets_of(np.array([len(part.items) for part in parts]))
        parts = [replace(p, codes=shared[first:][p.codes]) for p, first in zip(parts, firsts, strict=False)]
        lines, rows = [len(part.codes) for part in parts], list(map(len, parts))
        columns: dict[str, Any] = {}
        for defaults, sizes in ((_LINE_COLUMNS, lines), (_TRANSACTION_COLUMNS, rows)):
            for name, default in defaults.items():
                stated = [getattr(part, name) for part in parts]
                if (example := next((column for column in stated if column is not None), None)) is not None:
                    pairs = zip(stated, sizes, strict=True)
                    filled = [np.full(n, default, example.dtype) if c is None else c for c, n in pairs]
                    columns[name] = np.concatenate(filled)
        offsets = offsets_of(np.concatenate([np.diff(part.offsets) for part in parts]))
        return replace(parts[-1], items=items, offsets=offsets, **columns)

    def __repr__(self) -> str:
        return f"<Transactions: {len(self):,} with {len(self.codes):,} lines>"

    def place(self, position: int) -> str:
        """Where a transaction came from, for an error message."""
        place = (
            f"transaction {position + 1}" if self.places is None else f"{self.unit} {self.places[position]}"
        )
        return f"{self.source}, {place}" if self.source else place
