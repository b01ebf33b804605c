"""Putting new rows in the places of a batch's old ones, and finding out afterwards which those were."""

from collections.abc import Iterable, Mapping

import numpy as np

from tidemine.common.arrays import Bools, Ints, offsets_of
from tidemine.model.batch import Batch
from tidemine.model.rows import Rows


def revised(batch: Batch, handles: Ints, rows: Rows, like: Rows) -> Batch:
    """The batch with `rows` in the places that have these handles, which ascend."""
    old = batch.with_voids().rows()
    if old.handles is None:
        return batch
    found = np.searchsorted(handles, old.handles).clip(max=len(handles) - 1)
    new = Rows.concat([old, rows])[
        np.where(handles[found] == old.handles, len(old) + found, np.arange(len(old)))
    ]
    # These belong to the place, whatever it holds.
    new.times, new.id_hashes, new.handles, new.delays = old.times, old.id_hashes, old.handles, old.delays
    return Batch.of_places(batch.number, new, like, batch.edition + 1)


def revised_places(before: Batch, now: Batch) -> Ints:
    """Those places of an earlier state of a batch that hold something else now."""
    if before.edition == now.edition:
        return np.empty(0, np.int64)
    return np.flatnonzero(_differing(before.with_voids().rows(), now.with_voids().rows()[: before.places]))


def difference(before: Batch, now: Batch) -> tuple[Batch, Batch]:
    """The rows that have left a batch since an earlier state of it, and those that have entered."""
    if before.edition == now.edition:
        return Batch(now.number), now.part(len(before), len(now))
    old, new = before.with_voids().rows(), now.with_voids().rows()
    changed = _differing(old, new[: len(old)])
    left, entered = old[changed], new[np.append(changed, np.ones(len(new) - len(old), np.bool_))]
    return Batch.in_arrays(now.number, left[~left.voids()]), Batch.in_arrays(
        now.number, entered[~entered.voids()]
    )


def differences(before: Mapping[int, Batch], batches: Iterable[Batch]) -> tuple[list[Batch], list[Batch]]:
    """The rows that have left these batches, and all that have entered, since the state `before`."""
    left, entered = [], []
    for batch in batches:
        if (old := before.get(batch.number)) is None:
            entered.append(batch)
        elif old is not batch:
            is_later = (batch.edition, batch.places) >= (old.edition, old.places)
            taken, added = difference(old, batch) if is_later else difference(batch, old)[::-1]
            left.append(taken)
            entered.append(added)
    return list(filter(len, left)), list(filter(len, entered))


def _differing(old: Rows, new: Rows) -> Bools:
    differs: Bools = np.diff(old.offsets) != np.diff(new.offsets)
    if old.fingerprints is not None:
        differs |= old.fingerprints != new.fingerprints
    # An event that was revised and then put back may have been priced anew.
    old, new = old[~differs], new[~differs]
    differs[~differs] = np.diff(offsets_of(old.values != new.values)[old.offsets]) > 0
    return differs
