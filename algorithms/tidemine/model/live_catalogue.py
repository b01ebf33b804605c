"""A catalogue that changes, and remembers what each item's price and cost were before."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from tidemine.model.catalogue import Catalogue, Row, checked_row, item_name


class Listing(NamedTuple):
    """An item's price and cost from some Unix time on. NaN stands for none."""

    since: float
    price: float
    cost: float


class LiveCatalogue:
    """A catalogue with a history, which miners on one thread may share. A change reprices no window.

    An item's first row also stands for all earlier times: a compacted topic has lost the older ones, and a
    catalogue is often written later than the sales that it describes.
    """

    def __init__(self, first: Catalogue | None = None) -> None:
        self.version = 0
        """Rises with each change."""
        self._current, self._is_stale = first, False
        self._rows: Mapping[str, Row] = {} if first is None else first.rows
        self._names = dict.fromkeys(() if first is None else first.columns)
        self._histories: dict[str, list[Listing]] = {}

    @property
    def current(self) -> Catalogue | None:
        """Each item's latest row. It is the same object until the next change."""
        if self._is_stale:
            self._current, self._is_stale = Catalogue.of_checked(self._rows, tuple(self._names)), False
        return self._current

    @property
    def is_empty(self) -> bool:
        return not (self._rows or self._histories)

    def listings(self, item: str) -> list[Listing]:
        """Oldest first; there is at least one."""
        return self._histories.get(item) or [_listing(-math.inf, self._rows.get(item, {}))]

    def update(self, rows: Mapping[Any, Row | None], since: float) -> None:
        """Give items new rows from this time on, or none for None. If one row is bad, nothing changes."""
        checked = {
            item_name(item): None if row is None else checked_row(item, row) for item, row in rows.items()
        }
        for item, row in checked.items():
            self._change(item, row, since)

    def replace(self, catalogue: Catalogue, since: float, before: Catalogue | None = None) -> None:
        """Follow a file read again: take the rows that differ from `before`, by default the latest."""
        held = dict(self._rows) if before is None else before.rows
        for item in held.keys() | catalogue.rows.keys():
            if held.get(item) != catalogue.rows.get(item):
                self._change(item, catalogue.rows.get(item), since)

    def forget_before(self, time: float) -> None:
        """Drop the prices and costs that had ended by this time."""
        for item, history in list(self._histories.items()):
            ended = sum(listing.since <= time for listing in history[1:])
            del history[:ended]
            if len(history) == 1:
                del self._histories[item]
            self.version += ended

    def _change(self, item: str, row: Row | None, since: float) -> None:
        is_known = item in self._rows or item in self._histories
        history = [listing for listing in self.listings(item) if listing.since < since] if is_known else []
        listing = _listing(since, row or {})
        if not history or repr(history[-1][1:]) != repr(listing[1:]):  # As text, NaN equals NaN.
            history.append(listing)
        if len(history) > 1:
            self._histories[item] = history
        else:
            self._histories.pop(item, None)
        if row != self._rows.get(item):
            self._set(item, row)
        self.version += 1

    def _set(self, item: str, row: Row | None) -> None:
        rows = self._rows if self._is_stale else dict(self._rows)  # Else `current` shares them.
        assert isinstance(rows, dict)
        if row is None:
            del rows[item]
        else:
            rows[item] = row
            self._names |= dict.fromkeys(row)
        self._rows, self._is_stale = rows, True


def _listing(since: float, row: Row) -> Listing:
    return Listing(since, row.get("price", math.nan), row.get("cost", math.nan))
