"""Messages as they were read from a topic, one by one and in columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Floats, Ints


class Record(NamedTuple):
    """A message as it was read. Kafka's own records have the same fields."""

    key: bytes | None
    value: bytes | None
    timestamp: float
    """Unix milliseconds; negative if the message has no time."""
    offset: int
    headers: Sequence[tuple[str, bytes]] = ()


@dataclass(frozen=True)
class Records:
    """Records of one input partition, in columns."""

    keys: list[bytes | None]
    values: list[bytes | None]
    timestamps: Floats
    offsets: Ints

    @classmethod
    def of(cls, records: Sequence[Record]) -> "Records":
        return cls(
            [record.key for record in records],
            [record.value for record in records],
            np.array([record.timestamp for record in records], np.float64),
            np.array([record.offset for record in records], np.int64),
        )

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> Record:
        return Record(
            self.keys[index], self.values[index], float(self.timestamps[index]), int(self.offsets[index])
        )

    def since(self, offset: int) -> "Records":
        if not (start := int(np.searchsorted(self.offsets, offset))):
            return self
        return Records(self.keys[start:], self.values[start:], self.timestamps[start:], self.offsets[start:])

    def __add__(self, later: "Records") -> "Records":
        timestamps, offsets = (
            np.append(self.timestamps, later.timestamps),
            np.append(self.offsets, later.offsets),
        )
        return Records(self.keys + later.keys, self.values + later.values, timestamps, offsets)
