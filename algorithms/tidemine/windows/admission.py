"""Give each arriving transaction its batch, or find that it is late or a duplicate.

That depends on the transactions before it, so one compiled loop goes through them in order.
"""

from collections.abc import Sequence

import numpy as np

from tidemine.common.arrays import Ints
from tidemine.common.compiled import kernel, step
from tidemine.model.batch import Batch, pieces_of

LATE, DUPLICATE = -(1 << 62) - 1, -(1 << 62) - 2
"""Stand in for a batch number. Every real one is higher."""
_NONE = np.empty(0, np.int64)


class KnownEvents:
    """A hash table from fingerprint to batch number. Those of departed batches lapse by themselves."""

    def __init__(self) -> None:
        self.table = np.zeros((1, 2), np.int64)
        self.room = 0
        """How many more events it can take."""

    def rebuild(self, batches: Sequence[Batch], arriving: int) -> None:
        """Make the table afresh from the batches that are held."""
        held = [
            np.zeros(len(piece), np.int64) if piece.fingerprints is None else piece.fingerprints
            for piece in pieces_of(batches)
        ]
        fingerprints = np.concatenate([_NONE, *held])
        numbers = np.repeat(np.array([batch.number for batch in batches], np.int64), list(map(len, batches)))
        count = int(np.count_nonzero(fingerprints))
        # Rows without an id take no room, but a rebuild reads them, so they too put the next one off.
        self.table = np.zeros((2 * (count + arriving) + len(fingerprints) // 16 + 1024, 2), np.int64)
        self.room = len(self.table) * 4 // 5 - count
        _remember(self.table, fingerprints, numbers)

    def forget(self) -> None:
        self.room = -1


@kernel
def number_by_count(
    numbers: Ints,
    windows: Ints,
    places: Ints,
    fingerprints: Ints,
    known: Ints,
    batch_size: int,
    span: int,
    stops_when_full: bool,
) -> int:
    """Fill in `numbers`, and say for how many rows. `places` has each window's newest batch and its size."""
    for row in range(len(numbers)):
        window = windows[row] if len(windows) else 0
        newest, filled = places[window, 0], places[window, 1]
        number, filled = (newest + 1, 0) if filled >= batch_size else (newest, filled)
        if len(fingerprints) and _is_known(known, fingerprints[row], newest - span, number):
            numbers[row] = DUPLICATE
        else:
            numbers[row] = places[window, 0] = number
            places[window, 1] = filled + 1
            if stops_when_full and filled + 1 == batch_size:
                return row + 1
    return len(numbers)


@kernel
def number_by_time(
    numbers: Ints, fingerprints: Ints, known: Ints, newest: int, span: int, stops_when_ahead: bool
) -> int:
    """Mark the rows that stay out of the batch of their time in `numbers`, and say how many were judged."""
    for row in range(len(numbers)):
        stops = stops_when_ahead and numbers[row] > newest
        if numbers[row] <= newest - span:
            numbers[row] = LATE
        elif len(fingerprints) and _is_known(
            known, fingerprints[row], newest - span, LATE if stops else numbers[row]
        ):
            numbers[row] = DUPLICATE
        elif stops:
            return row
    return len(numbers)


@kernel
def _remember(known: Ints, fingerprints: Ints, numbers: Ints) -> None:
    for index in range(len(numbers)):
        _is_known(known, fingerprints[index], numbers[index], numbers[index])


@step
def _is_known(known: Ints, fingerprint: int, gone: int, number: int) -> bool:
    """Is it in a batch after `gone`? If not, note that it is now in batch `number`."""
    if not fingerprint:
        return False
    slot = ((fingerprint >> 32 & 0x7FFFFFFF) * len(known)) >> 31
    while known[slot, 0] and known[slot, 0] != fingerprint:
        slot = slot + 1 if slot + 1 < len(known) else 0
    if known[slot, 0] and known[slot, 1] > gone:
        return True
    known[slot, 0], known[slot, 1] = fingerprint, number
    return False
