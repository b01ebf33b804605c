"""Messages as they were read from a topic, one by one and in columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Floats, Ints
from tidemine_service.ingest.headers import Header, Headers, joined


class Record(NamedTuple):
    """A message as it was read. Kafka's own records have the same fields."""

    key: bytes | None
    value: bytes | None
    timestamp: float
    """Unix milliseconds; negative if the message has no time."""
    offset: int
    headers: Sequence[Header] = ()


@dataclass(frozen=True)
class Records:
    """Records of one input partition, in columns."""

    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    timestamps: Floats
    offsets: Ints
    headers: Headers | None = None
    """None if no record has any."""

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Records":
        return cls(
            [record.key for record in records],
            [record.value for record in records],
            np.array([record.timestamp for record in records], np.float64),
            np.array([record.offset for record in records], np.int64),
            Headers.of([record.headers for record in records]),
        )

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> Record:
        time, offset = float(self.timestamps[index]), int(self.offsets[index])
        return Record(
            self.keys[index], self.values[index], time, offset, self.headers[index] if self.headers else ()
        )

    def header(self, name: str) -> dict[int, bytes]:
        """Its value, by the positions of the records that have it."""
        return self.headers.named(name) if self.headers else {}

    def since(self, offset: int) -> "Records":
        return self.between(int(np.searchsorted(self.offsets, offset)), len(self))

    def between(self, start: int, stop: int) -> "Records":
        """By position."""
        if stop - start == len(self):
            return self
        rows, headers = slice(start, stop), self.headers and self.headers.between(start, stop)
        return Records(self.keys[rows], self.values[rows], self.timestamps[rows], self.offsets[rows], headers)

    def __add__(self, later: "Records") -> "Records":
        return Records(
            [*self.keys, *later.keys],
            [*self.values, *later.values],
            np.append(self.timestamps, later.timestamps),
            np.append(self.offsets, later.offsets),
            joined(self.headers, len(self), later.headers),
        )
