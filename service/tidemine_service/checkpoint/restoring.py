"""Puts the runs of a miner's segments back in order, as batches in windows.

Where several runs have a row for one place, that of the latest segment stands.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain, groupby
from operator import itemgetter

import numpy as np

from tidemine.common.arrays import Ints, offsets_of, select_rows
from tidemine.model.batch import Batch
from tidemine.model.rows import Rows
from tidemine.stream import Stream
from tidemine_service.checkpoint.documents import WindowsState, segment_name, stored
from tidemine_service.checkpoint.errors import damaged, reading
from tidemine_service.checkpoint.segments import Index, Segment, decode_segment

_Overridden = Counter[tuple[str | None, int]]
"""By key and batch number."""


def restore_windows(
    name: str, miner: Stream, state: WindowsState, documents: Mapping[str, bytes]
) -> tuple[dict[int, Index], _Overridden]:
    """Fill the miner's windows. Returns each segment's index by its number, and the overridden rows."""
    segments = {}
    for number in chain.from_iterable(range(*numbers) for numbers in state.segments):
        with reading(segment := segment_name(name, number)):
            segments[number] = decode_segment(stored(documents, segment), miner.settings)
    is_timed = miner.settings.batch_seconds is not None
    # Without a newest batch, no window by time was left to store.
    has_windows = segments and not (is_timed and state.newest is None)
    restored, overridden = (
        _restore(name, miner, state, list(segments.values())) if has_windows else (0, _Overridden())
    )
    if restored != state.transactions:
        raise damaged(f"miner {name} has {restored:,} of its {state.transactions:,} transactions")
    return {number: segment.places for number, segment in segments.items()}, overridden


def _restore(
    name: str, miner: Stream, state: WindowsState, segments: Sequence[Segment]
) -> tuple[int, _Overridden]:
    """Returns how many transactions were stored, whether or not the window is still as long."""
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
    rise = rises[_greatest(owners, np.arange(len(owners)), len(numbers))]
    runs = alive[counts[alive] > 0]
    runs = runs[np.lexsort((batches[runs], owners[runs]))]
    if not len(runs):
        return 0, Counter()

    offsets, stored_rows = select_rows(offsets_of(counts), runs)
    assert not isinstance(stored_rows, slice)
    firsts = np.flatnonzero(np.append(True, (np.diff(owners[runs]) != 0) | (np.diff(batches[runs]) != 0)))
    sizes = np.maximum.reduceat(starts[runs] + counts[runs], firsts)
    extra = np.add.reduceat(counts[runs], firsts) - sizes
    missing = damaged(f"a batch of miner {name} has rows missing")
    if (extra < 0).any():
        raise missing
    bounds = offsets_of(sizes)
    run_starts = np.repeat(bounds[:-1], np.diff(np.append(firsts, len(runs)))) + starts[runs]
    places = np.repeat(run_starts - offsets[:-1], counts[runs]) + np.arange(len(stored_rows))
    positions = np.full(bounds[-1], -1)
    np.maximum.at(positions, places, stored_rows)
    if (positions < 0).any():
        raise missing

    rows, keys = Rows.concat([segment.rows for segment in segments]), list(numbers)
    owned, numbered = owners[runs[firsts]].tolist(), batches[runs[firsts]].tolist()
    for owner, group in groupby(zip(owned, numbered, bounds[:-1], bounds[1:], strict=True), itemgetter(0)):
        held = [
            Batch.in_arrays(number, _taken(rows, positions[start:stop])) for _, number, start, stop in group
        ]
        miner.restore(keys[owner], held, int(newest[owner]), int(rise[owner]))
    overridden = Counter({(keys[owned[at]], numbered[at]): int(extra[at]) for at in np.flatnonzero(extra)})
    return int(np.count_nonzero(~rows.voids()[positions])), overridden


def _taken(rows: Rows, positions: Ints) -> Rows:
    is_contiguous = (np.diff(positions) == 1).all()
    return rows[int(positions[0]) : int(positions[-1]) + 1] if is_contiguous else rows[positions]


def _greatest(owners: Ints, values: Ints, count: int) -> Ints:
    greatest = np.full(count, values.min(initial=0))
    np.maximum.at(greatest, owners, values)
    return greatest
