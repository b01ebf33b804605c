"""How the batches of many windows differ from those that were stored, worked out for all of them at once."""

from collections.abc import Sequence
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Bools, Ints
from tidemine.model.batch import Batch


class Batches(NamedTuple):
    """Some batches, and in columns each one's window, number and count of places."""

    batches: list[Batch]
    windows: Ints
    numbers: Ints
    places: Ints


class Changes(NamedTuple):
    """The batches that differ between the stored windows and the present ones."""

    old: Batches
    """The stored batches that have left, or that have a later state."""
    new: Batches
    earlier: Ints
    """For each new batch, the position of its earlier state among the old, or -1."""

    @property
    def stored_places(self) -> Ints:
        """For each new batch, how many places its earlier state had."""
        places: Ints = np.append(self.old.places, 0)[self.earlier]
        return places

    @property
    def is_revised(self) -> Bools:
        """For each new batch, whether places that were stored have changed."""
        editions = np.array([batch.edition for batch in self.old.batches] + [0])[self.earlier]
        revised: Bools = (self.earlier >= 0) & (editions != [batch.edition for batch in self.new.batches])
        return revised


def changes_between(stored: Sequence[Sequence[Batch]], held: Sequence[Sequence[Batch]]) -> Changes:
    """Each has a sequence for each window. A batch never changes, so one that is in both is as it was."""
    old, new = _only_in(stored, held), _only_in(held, stored)
    windows, numbers = np.append(old.windows, new.windows), np.append(old.numbers, new.numbers)
    order = np.lexsort((numbers, windows))
    pairs = np.flatnonzero((np.diff(windows[order]) == 0) & (np.diff(numbers[order]) == 0))
    earlier = np.full(len(new.batches), -1)
    earlier[order[pairs + 1] - len(old.batches)] = order[pairs]
    return Changes(old, new, earlier)


def _only_in(these: Sequence[Sequence[Batch]], others: Sequence[Sequence[Batch]]) -> Batches:
    batches, in_others = list(chain.from_iterable(these)), set(chain.from_iterable(others))
    is_own = ~np.fromiter(map(in_others.__contains__, batches), np.bool_, len(batches))
    batches = list(compress(batches, is_own.tolist()))
    return Batches(
        batches,
        np.repeat(np.arange(len(these)), list(map(len, these)))[is_own],
        np.array([batch.number for batch in batches], np.int64),
        np.array([batch.places for batch in batches], np.int64),
    )
