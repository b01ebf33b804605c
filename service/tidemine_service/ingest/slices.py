"""The keys or values of many records, left in the bytes that they came in until they are asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tidemine.common.arrays import Ints


@dataclass(frozen=True, eq=False)
class Slices(Sequence[bytes | None]):
    data: bytes
    starts: Ints
    stops: Ints
    """Before the start, for a null."""

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Any) -> Any:
        start, stop = self.starts[index], self.stops[index]
        if isinstance(index, slice):
            return Slices(self.data, start, stop)
        return None if stop < start else self.data[start:stop]

    def __iter__(self) -> Iterator[bytes | None]:
        data, spans = self.data, zip(self.starts.tolist(), self.stops.tolist(), strict=True)
        return iter([None if stop < start else data[start:stop] for start, stop in spans])
