"""Give each arriving transaction its batch, or find that it is late or a duplicate.

That depends on the transactions before it, so one compiled loop goes through them in order.
"""

from collections.abc import Iterable

import numpy as np

from tidemine.common.arrays import Bools, Ints
from tidemine.common.compiled import kernel, step
from tidemine.windows.batch import Batch

LEFT_OUT, LATE, DUPLICATE = -(1 << 62) - 1, -(1 << 62) - 2, -(1 << 62) - 3
"""Stand in for a batch number. Every real one is higher."""
_NONE = np.empty(0, np.int64)


class KnownEvents:
    """A hash table from fingerprint to batch number. Those of departed batches lapse by themselves."""

    def __init__(self) -> None:
        self.table = np.zeros((1, 2), np.int64)
        self._room = 0

    def make_room(self, arriving: int, batches: Iterable[Batch]) -> None:
        """Now and then, build the table afresh from the batches that are held."""
        self._room -= arriving
        if self._room >= 0:
            return
        held = [
            (batch.number, piece.fingerprints[piece.fingerprints != 0])
            for batch in batches
            for piece in batch.pieces
            if piece.fingerprints is not None
        ]
        fingerprints = np.concatenate([_NONE, *[known for _, known in held]])
        numbers = np.repeat(
            np.array([number for number, _ in held], np.int64), [len(known) for _, known in held]
        )
        needed = len(fingerprints) + arriving
        self.table = np.zeros((2 * needed + 1024, 2), np.int64)
        self._room = len(self.table) * 4 // 5 - needed
        _remember(self.table, fingerprints, numbers)

    def forget(self) -> None:
        self._room = -1


@kernel
def number_by_count(
    wanted: Bools, windows: Ints, places: Ints, fingerprints: Ints, known: Ints, batch_size: int, span: int
) -> Ints:
    """`places` has each window's newest batch and how many transactions are in that."""
    numbers = np.full(len(wanted), LEFT_OUT)
    for row in range(len(wanted)):
        if not wanted[row]:
            continue
        window = windows[row] if len(windows) else 0
        newest, filled = places[window, 0], places[window, 1]
        number, filled = (newest + 1, 0) if filled >= batch_size else (newest, filled)
        if len(fingerprints) and _is_known(known, fingerprints[row], newest - span, number):
            numbers[row] = DUPLICATE
        else:
            numbers[row] = places[window, 0] = number
            places[window, 1] = filled + 1
    return numbers


@kernel
def number_by_time(
    wanted: Bools, own: Ints, fingerprints: Ints, known: Ints, newest: int, moves_clock: bool, span: int
) -> Ints:
    """`own` has the batch of each transaction's time."""
    numbers = np.full(len(wanted), LEFT_OUT)
    for row in range(len(wanted)):
        if not wanted[row]:
            continue
        if own[row] <= newest - span:
            numbers[row] = LATE
        elif len(fingerprints) and _is_known(known, fingerprints[row], newest - span, own[row]):
            numbers[row] = DUPLICATE
        else:
            numbers[row] = own[row]
            newest = max(newest, own[row]) if moves_clock else newest
    return numbers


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
