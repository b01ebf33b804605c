"""A batch: some of a window's rows, which share a weight and leave together."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Ints
from tidemine.windows.rows import Rows

_SMALL_PIECE = 512


class Summary(NamedTuple):
    total: int
    """What the batch adds to the window's total: its gains in ten-thousandths, or its visits."""
    losses: int
    start_time: float
    end_time: float


class Batch:
    """It never changes: adding rows makes a new batch, which shares the larger pieces of the old one."""

    def __init__(self, number: int, pieces: tuple[Rows, ...]) -> None:
        self.number, self.pieces = number, pieces
        self._size = self.nbytes = 0
        for piece in pieces:
            self._size += len(piece)
            self.nbytes += piece.nbytes

    def __len__(self) -> int:
        return self._size

    def rows(self, start: int = 0) -> Rows:
        """The rows from `start` on. A batch only ever grows at its end."""
        pieces = list(self.pieces)
        while len(pieces) > 1 and start >= len(pieces[0]):
            start -= len(pieces.pop(0))
        if start:
            pieces[0] = pieces[0][start:]
        return Rows.concat(pieces)

    def extended(self, rows: Rows, copies: bool) -> "Batch":
        """Pieces of like size join, so there are few of them and a row is copied few times.

        With `copies`, the batch keeps no view of the arrays that the rows were cut from.
        """
        pieces, joining, size = list(self.pieces), [rows], rows.size
        while pieces and pieces[-1].size <= max(2 * size, _SMALL_PIECE):
            joining.insert(0, pieces.pop())
            size += joining[0].size
        return Batch(
            self.number, (*pieces, rows.copy() if copies and len(joining) == 1 else Rows.concat(joining))
        )

    @cached_property
    def summary(self) -> Summary:
        total, losses, start, end = 0, 0, math.inf, -math.inf
        for piece in self.pieces:
            if piece.values.dtype.kind == "f":
                total += len(piece) if piece.visits is None else int(np.count_nonzero(piece.visits))
            else:
                lost = 0 if piece.values.min(initial=0) >= 0 else -_exact_sum(np.minimum(piece.values, 0))
                total, losses = total + _exact_sum(piece.values) + lost, losses + lost
            if piece.times is not None:
                start, end = (
                    np.fmin.reduce(piece.times, initial=start),
                    np.fmax.reduce(piece.times, initial=end),
                )
        return Summary(total, losses, float(start), float(end))


def _exact_sum(values: Ints) -> int:
    if max(int(values.max(initial=0)), -int(values.min(initial=0))) * len(values) < 2**63:
        return int(values.sum())
    return (int((values >> 32).sum()) << 32) + int((values & 0xFFFFFFFF).sum())
