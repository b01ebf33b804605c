"""Transactions as a miner holds them: priced, with one line for each item."""

import sys
from collections.abc import Sequence
from itertools import count, repeat
from operator import attrgetter
from typing import Any

import numpy as np

from tidemine.common.arrays import Array, Bools, Codes, Floats, Ints, offsets_of, select_rows
from tidemine.common.compiled import kernel

EVENT_COLUMNS = ("fingerprints", "id_hashes", "handles", "delays")
"""Optional columns of 64-bit numbers, one for each row; 0 where a row has none."""
_ROW_COLUMNS = attrgetter("visits", "times", *EVENT_COLUMNS)
_NAMES = ("offsets", "codes", "values", "quantities", "visits", "times", *EVENT_COLUMNS)
_COLUMNS = attrgetter(*_NAMES)
_MISSING = (None, None, None, True, np.nan, *[0] * len(EVENT_COLUMNS))
"""For each column after the offsets, what stands for it in a piece that lacks it."""
_ARRAY_BYTES = 136
"""An array's own object, and its part of the one that holds it."""
_CODE_BYTES = 32


class Rows:
    """Priced transactions in columns. Row r has the lines `offsets[r]:offsets[r + 1]`. They never change."""

    __slots__ = ("items", *_NAMES)

    def __init__(
        self,
        items: list[str],
        offsets: Ints,
        codes: Codes,
        values: Array,
        quantities: Array | None = None,
        visits: Bools | None = None,
        times: Floats | None = None,
        fingerprints: Ints | None = None,
        id_hashes: Ints | None = None,
        handles: Ints | None = None,
        delays: Ints | None = None,
    ) -> None:
        self.items = items
        """Names that `codes` index. The list is shared, and may hold others and go on growing."""
        self.offsets = offsets
        self.codes = codes
        self.values = values
        """Utilities in ten-thousandths, or probabilities."""
        self.quantities = quantities
        """Where patterns have ranges, the whole quantities that those are tested on."""
        self.visits = visits
        """Where values are probabilities, whether each row counts in the total: a pure return does not."""
        self.times = times
        self.fingerprints = fingerprints
        """Equal for an event and its duplicates; 0 for a transaction without an id, and for a void."""
        self.id_hashes = id_hashes
        """Of the key and the id."""
        self.handles = handles
        """Equal for an event and its revisions, and for no two rows of a window."""
        self.delays = delays
        """Where the threshold rises, how many batches late a row came."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice | Array) -> "Rows":
        offsets, lines = select_rows(self.offsets, rows)
        return Rows(
            self.items,
            offsets,
            self.codes[lines],
            self.values[lines],
            None if self.quantities is None else self.quantities[lines],
            *[None if column is None else column[rows] for column in _ROW_COLUMNS(self)],
        )

    def with_lines(
        self, items: list[str], offsets: Ints, codes: Codes, values: Array, quantities: Array | None
    ) -> "Rows":
        """The same transactions, with other lines."""
        return Rows(items, offsets, codes, values, quantities, *_ROW_COLUMNS(self))

    @property
    def size(self) -> int:
        """Rows and lines together."""
        return len(self.offsets) + len(self.codes)

    @property
    def nbytes(self) -> int:
        return sum([_ARRAY_BYTES + column.nbytes for column in _COLUMNS(self) if column is not None])

    def copy(self) -> "Rows":
        """Rows that keep no larger arrays alive."""
        columns: list[Any] = [None if column is None else column.copy() for column in _COLUMNS(self)]
        return Rows(self.items, *columns)

    def recoded(self, items: list[str], codes: Codes) -> "Rows":
        return Rows(items, self.offsets, codes, self.values, self.quantities, *_ROW_COLUMNS(self))

    def voids(self) -> Bools:
        """Which rows only keep the place of a transaction that was taken back."""
        if self.handles is None or self.fingerprints is None:
            return np.zeros(len(self), np.bool_)
        is_void: Bools = (self.handles != 0) & (self.fingerprints == 0)
        return is_void

    def used_codes(self) -> Array:
        if 8 * len(self.codes) < len(self.items):
            return np.unique(self.codes)
        return np.flatnonzero(occurring(self.codes, len(self.items)))

    def compact(self, in_order: bool = True) -> "Rows":
        """The same rows with only the items that they use, by default in code point order."""
        used = self.used_codes().tolist()
        if in_order:
            used.sort(key=self.items.__getitem__)
        ranks = np.empty(max(used, default=0) + 1, np.int32)
        ranks[used] = np.arange(len(used))
        return self.recoded(list(map(self.items.__getitem__, used)), recode(self.codes, ranks))

    def only_lines(self, kept: Bools) -> "Rows":
        quantities = None if self.quantities is None else self.quantities[kept]
        offsets = offsets_of(kept)[self.offsets]
        return Rows(self.items, offsets, self.codes[kept], self.values[kept], quantities, *_ROW_COLUMNS(self))

    @staticmethod
    def concat(pieces: Sequence["Rows"]) -> "Rows":
        if len(pieces) == 1:
            return pieces[0]
        if not pieces:
            return Rows([], np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.int64))
        items, offsets, lines = pieces[0].items, [pieces[0].offsets], len(pieces[0].codes)
        for piece in pieces[1:]:
            if piece.items is not items:
                return Rows.concat(list(map(Vocabulary().adopt, pieces)))
            offsets.append(piece.offsets[1:] + lines)
            lines += len(piece.codes)
        _, *columns = zip(*map(_COLUMNS, pieces), strict=True)
        return Rows(items, np.concatenate(offsets), *map(_joined, columns, _MISSING, repeat(pieces)))


def _joined(parts: tuple[Array | None, ...], missing: Any, pieces: Sequence[Rows]) -> Any:
    stated = [part for part in parts if part is not None]
    if stated and len(stated) < len(parts):
        sizes = zip(parts, map(len, pieces), strict=True)
        stated = [np.full(size, missing) if part is None else part for part, size in sizes]
    return np.concatenate(stated) if stated else None


class Vocabulary:
    """Dense codes for item names. It only grows, so rows on other threads can go on reading it."""

    def __init__(self) -> None:
        self.items: list[str] = []
        self._codes: dict[str, int] = {}
        self._name_bytes = 0

    @property
    def nbytes(self) -> int:
        tables = sys.getsizeof(self.items) + sys.getsizeof(self._codes)
        return tables + self._name_bytes + _CODE_BYTES * len(self.items)

    def code_of(self, item: str) -> int | None:
        return self._codes.get(item)

    def codes_of(self, items: list[str]) -> Codes:
        """The codes of distinct names."""
        known = self._codes
        codes = np.fromiter(map(known.get, items, repeat(-1)), np.int32, len(items))
        if len(places := np.flatnonzero(codes < 0)):
            fresh = items if len(places) == len(items) else list(map(items.__getitem__, places.tolist()))
            codes[places] = np.arange(len(known), len(known) + len(fresh))
            known.update(zip(fresh, count(len(known))))
            self.items += fresh
            self._name_bytes += sum(map(str.__sizeof__, fresh))
        return codes

    def adopt(self, rows: Rows) -> Rows:
        """The same rows in this vocabulary's codes."""
        used = rows.used_codes()
        names = (
            rows.items if len(used) == len(rows.items) else list(map(rows.items.__getitem__, used.tolist()))
        )
        codes = np.empty(len(rows.items), np.int32)
        codes[used] = self.codes_of(names)
        return rows.recoded(self.items, recode(rows.codes, codes))


def narrowed(quantities: Array) -> Array:
    """In one byte each if all fit, as most do. Kernels must be given them as `Codes`."""
    return quantities.astype(np.uint8) if quantities.max(initial=0) < 256 else quantities


def without_unused(items: list[str], codes: Codes) -> tuple[list[str], Codes]:
    """The items that the codes name, in the same order, and the codes in those."""
    used = occurring(codes, len(items))
    kept = list(map(items.__getitem__, np.flatnonzero(used).tolist()))
    return kept, recode(codes, np.cumsum(used, dtype=np.int32) - 1)


# NumPy would first widen these codes to 64 bits, which costs more than the work itself.
@kernel
def occurring(codes: Codes, size: int) -> Bools:
    occurs = np.zeros(size, np.bool_)
    for code in codes:
        occurs[np.uint32(code)] = True
    return occurs


@kernel
def recode(codes: Codes, new_codes: Codes) -> Codes:
    recoded = np.empty_like(codes)
    for line in range(len(codes)):
        recoded[line] = new_codes[np.uint32(codes[line])]
    return recoded
