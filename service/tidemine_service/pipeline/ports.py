"""What goes into the pipeline and what comes out of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from tidemine.common.arrays import Floats, Ints
from tidemine_service.messages import Message
from tidemine_service.state.records import Edits

GLOBAL = -1
"""The shard of the miners that read every partition. Any other shard's number is its input partition."""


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


@dataclass
class Output:
    """Messages and changes of state, to be committed together or not at all."""

    messages: list[tuple[str, Message]] = field(default_factory=list)
    """Each with its topic."""
    documents: Edits = field(default_factory=dict)
    positions: dict[tuple[str, int], int] = field(default_factory=dict)
    """How far topics have been read, for tools that watch lag. A restore goes by the documents."""

    def add(self, later: "Output") -> None:
        self.messages += later.messages
        self.documents |= later.documents
        self.positions |= later.positions

    def __bool__(self) -> bool:
        return bool(self.messages or self.documents)


class Sink(Protocol):
    """Where one shard's outputs go."""

    def commit(self, output: Output) -> None:
        """Commit it in the background, after the earlier ones. If that fails, the shard must be dropped."""

    @property
    def is_behind(self) -> bool:
        """Whether so much waits that the pipeline should make no more."""
