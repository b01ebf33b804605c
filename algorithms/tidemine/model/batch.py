"""A batch: some of a window's rows, which share a weight and leave together."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from tidemine.common.arrays import Codes, Ints
from tidemine.model import packed
from tidemine.model.rows import Rows, recode

_MOST_PACKED_BYTES = 16_384
"""Few enough rows that their utilities add up within 64 bits."""
_OVERHEAD_BYTES = 230
"""The batch's own objects. Its summary counts half, since only a search makes one."""
_NO_ROWS = Rows.concat([])


class Summary(NamedTuple):
    """What a result needs to know of a batch without reading its rows."""

    total: int
    """What the batch adds to the window's total: its gains in ten-thousandths, or its visits."""
    losses: int
    start_time: float
    end_time: float
    checksum: int
    """Of its events' fingerprints: it changes with a revision, and is the same in any process."""


class BatchId:
    """Stands for a batch as a weak key, which a struct cannot be. It lives as long as its batch."""

    __slots__ = ("__weakref__",)


# Many keys hold very many batches. As a struct, one is quick to make, and the cycle collector passes it over.
class Batch(msgspec.Struct, eq=False, gc=False):
    """The rows of one batch number. Adding rows makes a new batch, which shares the old one's larger pieces.

    Its rows are some pieces in arrays, then a tail of packed rows. A small batch is all tail. A voided
    transaction is none of its rows, but still has one of its `places`.
    """

    number: int
    _pieces: tuple[Rows, ...] = ()
    _tail: bytes = b""
    _like: Rows = _NO_ROWS
    """Rows of no length, with the item names and the columns that unpacking the tail needs."""
    _size: int = 0
    places: int = 0
    edition: int = 0
    """Rises with each revision. Until it does, later states of a batch have only grown at the end."""
    _voids: tuple[Ints, Rows] | None = None
    _summary: Summary | None = None
    _id: BatchId | None = None

    @classmethod
    def in_arrays(cls, number: int, *pieces: Rows) -> "Batch":
        size = sum(map(len, pieces))
        return cls(number, pieces, b"", _NO_ROWS, size, size)

    @classmethod
    def of(cls, number: int, rows: Rows, like: Rows) -> "Batch":
        """Packed, if the rows are few."""
        if rows.size > packed.SMALL or not len(rows):
            return cls.in_arrays(number, rows)
        return cls(number, (), packed.pack(rows, np.arange(len(rows)))[0], like, len(rows), len(rows))

    @classmethod
    def of_places(cls, number: int, rows: Rows, like: Rows, edition: int = 0) -> "Batch":
        """From rows among which voids stand in their places."""
        is_void = rows.voids()
        batch = cls.of(number, rows[~is_void] if is_void.any() else rows, like)
        batch.edition, batch.places = edition, len(rows)
        if is_void.any():
            voids = rows[is_void]
            batch._voids = np.flatnonzero(is_void), voids.only_lines(np.zeros(len(voids.codes), np.bool_))
        return batch

    def __len__(self) -> int:
        return self._size

    @property
    def id(self) -> BatchId:
        self._id = self._id or BatchId()
        return self._id

    def with_voids(self) -> "Batch":
        """A batch with a row for each place, as it is stored."""
        if not self._voids:
            return self
        places, voids = self._voids
        order = np.insert(
            np.arange(self._size), places - np.arange(len(places)), np.arange(self._size, self.places)
        )
        return Batch.in_arrays(self.number, Rows.concat([*self.pieces, voids])[order])

    @property
    def nbytes(self) -> int:
        in_pieces = sum([piece.nbytes for piece in self._pieces]) if self._pieces else 0
        in_voids = self._voids[0].nbytes + self._voids[1].nbytes if self._voids else 0
        return _OVERHEAD_BYTES + len(self._tail) + in_pieces + in_voids

    @property
    def pieces(self) -> tuple[Rows, ...]:
        return (*self._pieces, packed.unpack(self._tail, self._like)) if self._tail else self._pieces

    def rows(self, start: int = 0) -> Rows:
        """The rows from `start` on. For those of many batches, `rows_of` is far quicker."""
        return rows_of([self.part(start, self._size)])

    def part(self, start: int, stop: int) -> "Batch":
        """A batch of the same number, with only these rows."""
        stop = min(stop, self._size)
        if start == 0 and stop == self._size:
            return self
        if start >= stop:
            return Batch.in_arrays(self.number, (self._pieces[0] if self._pieces else self._like)[:0])
        pieces, size = [], stop - start
        for piece in self._pieces:
            if start < len(piece) and stop > 0:
                pieces.append(piece[max(start, 0) : stop])
            start, stop = start - len(piece), stop - len(piece)
        tail = packed.sliced(self._tail, max(start, 0), stop) if stop > 0 else b""
        return Batch(self.number, tuple(pieces), tail, self._like, size, size)

    def extended(self, more: "Batch") -> "Batch":
        """With more rows, of which none is void."""
        if more._pieces or len(tail := self._tail + more._tail) > _MOST_PACKED_BYTES:
            return self._joined(more)._as_state_of(self)
        size, places = self._size + more._size, self.places + more._size
        return Batch(self.number, self._pieces, tail, more._like, size, places, self.edition, self._voids)

    def _as_state_of(self, earlier: "Batch") -> "Batch":
        """Gives this new batch the other's voids and edition."""
        self._voids, self.edition = earlier._voids, earlier.edition
        self.places += earlier.places - earlier._size
        return self

    def _joined(self, more: "Batch") -> "Batch":
        """Pieces of like size join, so there are few of them and a row is copied few times."""
        pieces = list(self._pieces)
        joining = list(pieces_of([Batch(self.number, (), self._tail, self._like), more]))
        size = sum(piece.size for piece in joining)
        while pieces and pieces[-1].size <= 2 * size:
            joining.insert(0, pieces.pop())
            size += joining[0].size
        return Batch.in_arrays(self.number, *pieces, Rows.concat(joining))

    def delayed(self, batches: int) -> "Batch":
        """The same rows, marked as having come so many batches late."""
        rows = self.rows().copy()
        rows.delays = np.full(len(rows), batches)
        return Batch.of(self.number, rows, self._like) if self._tail else Batch.in_arrays(self.number, rows)

    def with_rows(self, rows: Rows) -> "Batch":
        """With another row in place of each of its own."""
        return Batch.in_arrays(self.number, rows)._as_state_of(self)

    def renumbered(self, number: int) -> "Batch":
        return Batch(number, self._pieces, self._tail, self._like, self._size, self._size)

    def recoded(self, like: Rows, new_codes: Codes) -> "Batch":
        """The same rows in the codes of `like`'s items."""
        pieces = tuple(piece.recoded(like.items, recode(piece.codes, new_codes)) for piece in self._pieces)
        tail = self._tail and packed.recoded(self._tail, new_codes)
        batch = Batch(self.number, pieces, tail, like, self._size, self._size)._as_state_of(self)
        if self._voids:
            batch._voids = self._voids[0], self._voids[1].recoded(like.items, like.codes)
        return batch

    @property
    def summary(self) -> Summary:
        if self._summary is None:
            self._summary = self._summarised()
        return self._summary

    def _summarised(self) -> Summary:
        total, losses, start, end, checksum = (
            packed.totals(self._tail, self._like) if self._tail else (0, 0, math.inf, -math.inf, 0)
        )
        for piece in self._pieces:
            if piece.visits is not None:
                total += int(np.count_nonzero(piece.visits))
            else:
                lost = 0 if piece.values.min(initial=0) >= 0 else -_exact_sum(np.minimum(piece.values, 0))
                total, losses = total + _exact_sum(piece.values) + lost, losses + lost
            if piece.times is not None:
                start = float(np.fmin.reduce(piece.times, initial=start))
                end = float(np.fmax.reduce(piece.times, initial=end))
            if piece.fingerprints is not None:
                checksum ^= int(np.bitwise_xor.reduce(piece.fingerprints))
        return Summary(total, losses, start, end, checksum)


def transactions_in(batches: Iterable[Batch]) -> int:
    return sum([batch._size for batch in batches])


def bytes_of(batches: Iterable[Batch]) -> int:
    """The sum of their `nbytes`, with no call for a small one."""
    return sum([b.nbytes if b._pieces or b._voids else _OVERHEAD_BYTES + len(b._tail) for b in batches])


def with_their_voids(batches: Iterable[Batch]) -> list[Batch]:
    return [batch.with_voids() if batch._voids else batch for batch in batches]


def pieces_of(batches: Iterable[Batch]) -> Iterator[Rows]:
    """The batches' rows in order, in few pieces: small batches that are neighbours are unpacked as one."""
    tails: list[bytes] = []
    like = _NO_ROWS
    for batch in batches:
        if tails and (batch._pieces or batch._like.items is not like.items):
            yield packed.unpack(b"".join(tails), like)
            tails = []
        if batch._pieces:
            yield from batch._pieces
        if batch._tail:
            tails.append(batch._tail)
            like = batch._like
    if tails:
        yield packed.unpack(b"".join(tails), like)


def rows_of(batches: Iterable[Batch]) -> Rows:
    return Rows.concat(list(pieces_of(batches)))


def _exact_sum(values: Ints) -> int:
    if max(int(values.max(initial=0)), -int(values.min(initial=0))) * len(values) < 2**63:
        return int(values.sum())
    return (int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum())
