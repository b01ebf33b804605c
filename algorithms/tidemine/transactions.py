"""Transactions as they were written, in columns: what every reader makes and every miner takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tidemine.common.arrays import Array, Codes, Floats, Ints, select_rows

_LINE_COLUMNS = ("codes", "quantities", "prices", "amounts", "probabilities")
_TRANSACTION_COLUMNS = ("times", "received", "keys", "ids", "places")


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

    def __repr__(self) -> str:
        return f"<Transactions: {len(self):,} with {len(self.codes):,} lines>"

    def place(self, position: int) -> str:
        """Where a transaction came from, for an error message."""
        place = f"transaction {position + 1}" if self.places is None else f"line {self.places[position]}"
        return f"{self.source}, {place}" if self.source else place
