"""Many messages, left in the bytes that they came in until they are asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tidemine.common.arrays import Ints, offsets_of


@dataclass(frozen=True, eq=False)
class Slices(Sequence[Any]):
    """Each is `bytes`, or None. Index it with a slice or an array to get some of them."""

    data: bytes
    starts: Ints
    stops: Ints
    """Before the start, for None."""

    @classmethod
    def without_nulls(cls, messages: Sequence[bytes | None]) -> "Slices":
        """With an empty message in place of each None."""
        if isinstance(messages, Slices):
            return cls(messages.data, messages.starts, np.maximum(messages.starts, messages.stops))
        texts = [message or b"" for message in messages]
        offsets = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)))
        return cls(b"".join(texts), offsets[:-1], offsets[1:].copy())

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Any) -> Any:
        start, stop = self.starts[index], self.stops[index]
        if isinstance(start, np.ndarray):
            return Slices(self.data, start, stop)
        return None if stop < start else self.data[start:stop]

    def __iter__(self) -> Iterator[Any]:
        """Each is cut out only when it is wanted, so the next can reuse its memory."""
        data, spans = self.data, zip(self.starts.tolist(), self.stops.tolist(), strict=True)
        return (None if stop < start else data[start:stop] for start, stop in spans)
