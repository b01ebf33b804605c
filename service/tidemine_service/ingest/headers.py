"""The headers of many records, left in the bytes that they came in until one is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tidemine.common.arrays import Ints, offsets_of

Header = tuple[str, bytes]


@dataclass(frozen=True)
class Headers:
    data: bytes
    owners: Ints
    """Each header's record, ascending."""
    spans: Ints
    """A row for each header: where its name starts and stops in `data`, and where its value does."""

    @classmethod
    def of(cls, lists: Sequence[Sequence[Header]]) -> "Headers | None":
        """None if no record has any."""
        texts = [text for own in lists for name, value in own for text in (name.encode(), value or b"")]
        if not texts:
            return None
        bounds = offsets_of(np.array(list(map(len, texts)), np.int64))
        spans = np.stack([bounds[:-1:2], bounds[1::2], bounds[1::2], bounds[2::2]], axis=1)
        return cls(b"".join(texts), np.repeat(np.arange(len(lists)), list(map(len, lists))), spans)

    def __getitem__(self, record: int) -> list[Header]:
        data, (start, stop) = self.data, np.searchsorted(self.owners, (record, record + 1))
        return [
            (data[a:b].decode(errors="replace"), data[c:d]) for a, b, c, d in self.spans[start:stop].tolist()
        ]

    def lists(self, records: int) -> list[list[Header]]:
        lists: list[list[Header]] = [[] for _ in range(records)]
        for owner, (a, b, c, d) in zip(self.owners.tolist(), self.spans.tolist(), strict=True):
            lists[owner].append((self.data[a:b].decode(errors="replace"), self.data[c:d]))
        return lists

    def named(self, name: str) -> dict[int, bytes]:
        """Its value, by the records that have it. Of several, the last counts."""
        wanted = np.frombuffer(name.encode(), np.uint8)
        rows = np.flatnonzero(self.spans[:, 1] - self.spans[:, 0] == len(wanted))
        names = np.frombuffer(self.data, np.uint8)[self.spans[rows, :1] + np.arange(len(wanted))]
        rows = rows[(names == wanted).all(axis=1)]
        values = [self.data[start:stop] for start, stop in self.spans[rows, 2:].tolist()]
        return dict(zip(self.owners[rows].tolist(), values, strict=True))

    def between(self, start: int, stop: int) -> "Headers":
        rows = slice(*np.searchsorted(self.owners, (start, stop)))
        return Headers(self.data, self.owners[rows] - start, self.spans[rows])


def joined(first: Headers | None, records: int, later: Headers | None) -> Headers | None:
    """The headers of so many `records`, and of those after them."""
    if later is None:
        return first
    if first is None:
        return Headers(later.data, later.owners + records, later.spans)
    owners = np.append(first.owners, later.owners + records)
    return Headers(first.data + later.data, owners, np.vstack([first.spans, later.spans + len(first.data)]))
