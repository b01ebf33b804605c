"""Named columns: the one form in which patterns, rules and suggestions reach every output format."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from tidemine.common.arrays import Array, Codes, Ints, offsets_of, select_rows
from tidemine.common.interning import intern
from tidemine.model.rows import without_unused

_DENSE_RANGES = 1 << 12
_CODES_FOR_A_VALUE = 200
"""Renumbering this many codes costs about as much as writing out one value."""


@dataclass(frozen=True, eq=False)
class ListColumn:
    """A list in each row: row r has the `values` that `codes[offsets[r]:offsets[r + 1]]` index."""

    offsets: Ints
    codes: Codes
    values: list[Any]
    kind: type = str
    """Of the values: `str` for names, `tuple` for (low, high) ranges, or `float`."""

    @classmethod
    def of(cls, rows: Sequence[Sequence[Any]]) -> "ListColumn":
        flat = [tuple(value) if isinstance(value, list) else value for value in chain.from_iterable(rows)]
        values, codes = intern(flat)
        kind = type(values[0]) if values else str
        return cls(
            offsets_of(np.fromiter(map(len, rows), np.int64)), codes, values, float if kind is int else kind
        )

    @classmethod
    def of_ranges(cls, offsets: Ints, ranges: Ints) -> "ListColumn":
        """From a (low, high) row for each element."""
        lows, widths = ranges[:, 0].astype(np.int64), ranges[:, 1] - ranges[:, 0]
        stride = int(widths.max(initial=0)) + 1
        codes = lows * stride + widths
        if (most := int(codes.max(initial=0))) < min(len(codes), _DENSE_RANGES):
            distinct = np.arange(most + 1)
        else:
            distinct, codes = np.unique(codes, return_inverse=True)
        values = [(key // stride, key // stride + key % stride) for key in distinct.tolist()]
        return cls(offsets, codes.astype(np.int32), values, tuple)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, rows: slice | Array) -> "ListColumn":
        offsets, elements = select_rows(self.offsets, rows)
        return type(self)(offsets, self.codes[elements], self.values, self.kind)

    def mapped(self, change: Callable[[Any], Any]) -> "ListColumn":
        """The same lists with each value changed."""
        column = self.trimmed()
        return replace(column, values=list(map(change, column.values)))

    def trimmed(self) -> "ListColumn":
        """Without the values that no row holds, if those would be most of the work of writing it."""
        if len(self.values) <= max(len(self.codes) // _CODES_FOR_A_VALUE, 64):
            return self
        values, codes = without_unused(self.values, self.codes)
        return type(self)(self.offsets, codes, values, self.kind)

    def tolist(self) -> list[Any]:
        """A tuple for each row."""
        column = self.trimmed()
        flat = tuple(np.fromiter(column.values, object, len(column.values)).take(column.codes).tolist())
        return [flat[start:end] for start, end in pairwise(self.offsets.tolist())]


class TextColumn(ListColumn):
    """One name in each row. It is held as lists of one, so the text writers need nothing else."""

    @classmethod
    def of_codes(cls, codes: Codes, names: list[str]) -> "TextColumn":
        return cls(np.arange(len(codes) + 1), codes, names)

    @classmethod
    def of_names(cls, names: list[str]) -> "TextColumn":
        return cls.of_codes(np.arange(len(names), dtype=np.int32), names)

    def tolist(self) -> list[Any]:
        return list(map(self.values.__getitem__, self.codes.tolist()))


Column = Array | ListColumn
Columns = Mapping[str, Column]
"""Columns of equal length, in the order in which they are shown. The lists come before the numbers."""


def concatenated(parts: Sequence[Columns]) -> Columns:
    """The rows of some tables with the same columns, end to end."""
    if len(parts) == 1:
        return parts[0]
    columns: dict[str, Any] = {name: [part[name] for part in parts] for name in parts[0]}
    return {
        name: _concatenated(own) if isinstance(own[0], ListColumn) else np.concatenate(own)
        for name, own in columns.items()
    }


def _concatenated(parts: Sequence[ListColumn]) -> ListColumn:
    parts = [part.trimmed() if len(part.values) > 8 * len(part.codes) + 64 else part for part in parts]
    sizes = np.array([(len(part.values), len(part.codes), len(part.offsets) - 1) for part in parts]).T
    first_values, first_codes = offsets_of(sizes[0])[:-1], offsets_of(sizes[1])[:-1]
    ends = np.concatenate([part.offsets[1:] for part in parts]) + np.repeat(first_codes, sizes[2])
    codes = np.concatenate([part.codes for part in parts]) + np.repeat(first_values, sizes[1])
    used, codes = without_unused(
        list(chain.from_iterable(part.values for part in parts)), codes.astype(np.int32)
    )
    values, distinct = intern(used)
    return ListColumn(np.append(0, ends), distinct[codes], values, parts[0].kind)
