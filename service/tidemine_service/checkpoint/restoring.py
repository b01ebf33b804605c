"""Puts the runs of a miner's segments back in order, as batches in windows."""

from collections.abc import Mapping, Sequence
from itertools import chain, groupby

import numpy as np

from tidemine.common.arrays import Ints, offsets_of, select_rows
from tidemine.model.batch import Batch
from tidemine.model.rows import Rows
from tidemine.stream import Stream
from tidemine_service.checkpoint.documents import WindowsState, segment_name, stored
from tidemine_service.checkpoint.errors import damaged, reading
from tidemine_service.checkpoint.segments import Index, Segment, decode_segment


def restore_windows(
    name: str, miner: Stream, state: WindowsState, documents: Mapping[str, bytes]
) -> dict[int, Index]:
    """Fill the miner's windows. Returns the index of each segment, by its number."""
    segments = {}
    for number in chain.from_iterable(range(*numbers) for numbers in state.segments):
        with reading(segment := segment_name(name, number)):
            segments[number] = decode_segment(stored(documents, segment), miner.settings)
    is_timed = miner.settings.batch_seconds is not None
    # Without a newest batch, no window by time was left to store.
    has_windows = segments and not (is_timed and state.newest is None)
    restored = _restore(name, miner, state, list(segments.values())) if has_windows else 0
    if restored != state.transactions:
        raise damaged(f"miner {name} has {restored:,} of its {state.transactions:,} transactions")
    return {number: segment.places for number, segment in segments.items()}


def _restore(name: str, miner: Stream, state: WindowsState, segments: Sequence[Segment]) -> int:
    numbers: dict[str | None, int] = {}
    owners = np.array(
        [numbers.setdefault(key, len(numbers)) for segment in segments for key in segment.places.keys],
        np.int64,
    )
    batches, starts, counts, rises = (
        np.concatenate(column) for column in zip(*((*s.places[1:], s.rises) for s in segments), strict=True)
    )
    newest = _greatest(owners, batches, len(numbers))
    if state.newest is not None:
        newest[:] = state.newest
    alive = np.flatnonzero(newest[owners] - batches < (state.span or np.inf))
    rise = _greatest(owners[alive], rises[alive], len(numbers))
    runs = alive[counts[alive] > 0]
    runs = runs[np.lexsort((starts[runs], batches[runs], owners[runs]))]
    if not len(runs):
        return 0

    offsets, positions = select_rows(offsets_of(counts), runs)
    begins_batch = np.append(True, (np.diff(owners[runs]) != 0) | (np.diff(batches[runs]) != 0))
    bounds = np.append(offsets[:-1][begins_batch], offsets[-1])
    if not np.array_equal(offsets[:-1] - bounds[np.cumsum(begins_batch) - 1], starts[runs]):
        raise damaged(f"a batch of miner {name} has rows missing or doubled")

    rows = Rows.concat([segment.rows for segment in segments])
    assert not isinstance(positions, slice)
    keys, firsts = list(numbers), runs[begins_batch]
    places = zip(owners[firsts].tolist(), batches[firsts].tolist(), bounds[:-1], bounds[1:], strict=True)
    for owner, group in groupby(places, lambda place: place[0]):
        held = [Batch(number, (_taken(rows, positions[start:stop]),)) for _, number, start, stop in group]
        miner.restore(keys[owner], held, int(newest[owner]), int(rise[owner]))
    return int(offsets[-1])


def _taken(rows: Rows, positions: Ints) -> Rows:
    is_one_stretch = (np.diff(positions) == 1).all()
    return rows[int(positions[0]) : int(positions[-1]) + 1].copy() if is_one_stretch else rows[positions]


def _greatest(owners: Ints, values: Ints, count: int) -> Ints:
    greatest = np.full(count, values.min(initial=0))
    np.maximum.at(greatest, owners, values)
    return greatest
