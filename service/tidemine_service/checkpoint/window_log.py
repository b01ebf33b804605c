"""Keeps a miner's windows stored as a log of segments, so that a checkpoint costs what is new.

A revision or void is stored as its one place, and overrides what earlier segments have there. A batch that
has had more of those than it has places is stored whole again, so that its earlier runs can go.

A segment is deleted when none of its runs is needed. Small segments, and those that a few idle keys keep
alive, are rewritten from memory, which bounds the log by the windows' size.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import compress, repeat

import numpy as np

from tidemine.common.arrays import Bools
from tidemine.model.batch import Batch
from tidemine.model.revising import revised_places
from tidemine.stream import Stream
from tidemine_service.checkpoint.changes import Changes, changes_between
from tidemine_service.checkpoint.documents import WindowsState, segment_name
from tidemine_service.checkpoint.records import Edits
from tidemine_service.checkpoint.restoring import restore_windows
from tidemine_service.checkpoint.segments import Index, Run, Runs, encode_segment

_SMALL_ROWS = 2048
_SMALL_SEGMENTS = 16
_KEYS_AT_ONCE = _SMALL_ROWS
"""Few enough that their batches stay in the processor's cache, and enough to fill a segment."""
_REWRITTEN_ROWS = 50_000
_NO_WINDOW = 2**63 - 1
_KEY_BYTES, _RUN_BYTES = 300, 32

_Place = tuple[str | None, int]
"""A key and a batch number."""


class WindowLog:
    """Knows which segments hold which rows of one miner."""

    def __init__(self, name: str, stream: Stream) -> None:
        self._name, self._stream = name, stream
        self._segments: dict[int, Index] = {}
        self._small: list[int] = []
        self._next_number = 0
        self._batches: dict[str | None, Sequence[Batch]] = {}
        """As they were last stored."""
        self._rises: dict[str | None, int] = {}
        """How far each key's threshold has risen. That happens only in windows that never go."""
        self._overridden: Counter[_Place] = Counter()
        """How many stored rows of a batch later segments have replaced."""
        self._whole_in: dict[_Place, int] = {}
        """The segment in which a batch was stored whole again."""
        self._live_rows = self._stored_rows = self._left_since_sweep = self._runs = 0
        self._holds_dropped_rows = False

    @property
    def nbytes(self) -> int:
        notes = len(self._batches) + len(self._overridden) + len(self._whole_in)
        return _KEY_BYTES * notes + _RUN_BYTES * self._runs

    def restore(self, state: WindowsState, documents: Mapping[str, bytes]) -> None:
        self._segments, self._overridden = restore_windows(self._name, self._stream, state, documents)
        self._next_number = max(self._segments, default=-1) + 1
        self._small = [number for number, index in self._segments.items() if _is_small(index)]
        for key, window in self._stream.windows.items():
            self._batches[key] = tuple(window.held)
            if window.rise:
                self._rises[key] = window.rise
            self._live_rows += sum(batch.places for batch in window.held)
        self._stored_rows = sum(int(index.counts.sum()) for index in self._segments.values())
        self._runs = sum(len(index.keys) for index in self._segments.values())
        self._left_since_sweep = self._stored_rows - self._live_rows
        # Under another span, rows that have left could pass for part of the window at the next restore.
        self._holds_dropped_rows = state.span != self._stream.settings.span

    def capture(
        self, keys: Iterable[str | None], afresh: bool = False
    ) -> Callable[[], tuple[WindowsState, Edits]]:
        """Note the changed keys' windows. `afresh` replaces every segment, and needs all the keys.

        The function that it returns works out what to store, which with many keys is too slow for the thread
        that polls. Those functions must be called once each, in order, by one thread at a time.
        """
        stream, windows, rising = self._stream, self._stream.windows, self._stream.settings.raises_threshold
        keys = list(keys)
        changed = list(map(windows.get, keys))
        held = [tuple(window.held) if window else () for window in changed]
        rises = {key: window.rise for key, window in zip(keys, changed, strict=True) if window and rising}
        state = WindowsState(
            span=stream.settings.span,
            newest=stream.newest if windows and stream.settings.batch_seconds else None,
            transactions=stream.transactions,
        )
        return partial(self._checkpoint, keys, held, rises, state, afresh)

    def _checkpoint(
        self,
        keys: list[str | None],
        held: Sequence[Sequence[Batch]],
        rises: Mapping[str | None, int],
        state: WindowsState,
        afresh: bool,
    ) -> tuple[WindowsState, Edits]:
        edits: Edits = {}
        if afresh:
            self._batches, self._rises, self._overridden, self._whole_in = {}, {}, Counter(), {}
            self._live_rows = 0
            for number in list(self._segments):
                self._delete(number, edits)
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            self._store(
                keys[start : start + _KEYS_AT_ONCE], held[start : start + _KEYS_AT_ONCE], rises, edits
            )
        # A sweep looks at every run, so it waits until enough rows have left to pay for that.
        if self._left_since_sweep * 8 > self._stored_rows or self._holds_dropped_rows:
            self._sweep(edits)
        if len(self._small) >= _SMALL_SEGMENTS:
            self._rewrite(list(self._small), edits)
        return state.model_copy(update={"segments": _ranges(self._segments)}), edits

    def _store(
        self,
        keys: list[str | None],
        held: Sequence[Sequence[Batch]],
        rises: Mapping[str | None, int],
        edits: Edits,
    ) -> None:
        changes = changes_between([self._batches.pop(key, ()) for key in keys], held)
        self._batches.update(compress(zip(keys, held, strict=True), held))
        risen = {key: rises[key] for key in keys if key in rises and rises[key] != self._rises.get(key, 0)}
        self._rises |= risen
        self._note_departures(keys, changes)
        self._write(self._new_runs(keys, changes, list(risen)), edits)

    def _note_departures(self, keys: list[str | None], changes: Changes) -> None:
        old, _, earlier = changes
        left = np.delete(np.arange(len(old.batches)), earlier[earlier >= 0])
        self._live_rows -= (places := int(old.places[left].sum()))
        self._left_since_sweep += places
        for at in left.tolist() if self._overridden or self._whole_in else ():
            place = keys[old.windows[at]], old.batches[at].number
            self._left_since_sweep += self._overridden.pop(place, 0)
            self._whole_in.pop(place, None)

    def _new_runs(self, keys: list[str | None], changes: Changes, risen: list[str | None]) -> Runs:
        """Most batches have only grown, and are handled in columns. The other runs are listed one by one."""
        old, new, earlier = changes
        starts, is_revised = changes.stored_places, changes.is_revised
        self._live_rows += int((new.places - starts).sum())
        has_grown = (starts < new.places) & ~is_revised
        owners = list(map(keys.__getitem__, new.windows[has_grown].tolist()))
        batches = list(compress(new.batches, has_grown))
        grown = Runs.of_columns(owners, batches, starts[has_grown], new.places[has_grown], self._rises)
        others: list[Run] = []
        for at in np.flatnonzero(is_revised).tolist():
            key, batch = keys[new.windows[at]], new.batches[at]
            others += [
                (key, batch, *span) for span in self._revised_spans(key, old.batches[earlier[at]], batch)
            ]
        if risen:
            with_runs = {*owners, *(run[0] for run in others)}
            others += [(key, self._batches[key][-1], 0, 0) for key in risen if key not in with_runs]
        return grown.followed_by(Runs.of(others, self._rises))

    def _revised_spans(self, key: str | None, stored: Batch, batch: Batch) -> list[tuple[int, int]]:
        """What to store of a revised batch: its changed and added places, or all of it again."""
        revised, place = revised_places(stored, batch).tolist(), (key, batch.number)
        added = [(stored.places, batch.places)] if stored.places < batch.places else []
        self._overridden[place] += len(revised)
        if self._overridden[place] < batch.places:
            return _joined([*((row, row + 1) for row in revised), *added])
        self._left_since_sweep += stored.places + self._overridden.pop(place) - len(revised)
        self._whole_in[place] = self._next_number
        return [(0, batch.places)]

    def _write(self, runs: Runs, edits: Edits) -> None:
        for segment in runs.in_segments():
            number, index = self._next_number, segment.places
            self._next_number += 1
            self._segments[number] = index
            self._stored_rows += int(index.counts.sum())
            self._runs += len(index.keys)
            if _is_small(index):
                self._small.append(number)
            edits[segment_name(self._name, number)] = partial(encode_segment, segment)

    def _sweep(self, edits: Edits) -> None:
        oldest = {key: batches[0].number for key, batches in self._batches.items()}
        is_bloated = self._stored_rows > 2 * self._live_rows
        budget = _REWRITTEN_ROWS
        for number, index in list(self._segments.items()):
            alive: Bools = index.batches >= np.fromiter(
                map(oldest.get, index.keys, repeat(_NO_WINDOW)), np.int64
            )
            if self._whole_in:
                places = zip(index.keys, index.batches.tolist(), strict=True)
                alive &= np.array([self._whole_in.get(place, 0) <= number for place in places])
            rows = int(index.counts[alive].sum())
            is_sparse = is_bloated and budget > 0 and rows * 4 < index.counts.sum()
            if not alive.any():
                self._delete(number, edits)
            elif is_sparse or (self._holds_dropped_rows and not alive.all()):
                budget -= rows
                self._rewrite([number], edits)
        self._holds_dropped_rows = False
        if budget > 0:
            self._left_since_sweep = 0

    def _delete(self, number: int, edits: Edits) -> Index:
        index = self._segments.pop(number)
        self._stored_rows -= int(index.counts.sum())
        self._runs -= len(index.keys)
        if number in self._small:
            self._small.remove(number)
        edits[segment_name(self._name, number)] = None
        return index

    def _rewrite(self, numbers: list[int], edits: Edits) -> None:
        """Replace segments by new ones that hold the rows of theirs that are still in a window."""
        spans: dict[_Place, list[tuple[int, int]]] = {}
        held = cache(lambda key: {batch.number: batch for batch in self._batches.get(key, ())})
        for number in numbers:
            keys, *columns = self._delete(number, edits)
            for key, batch, start, count in zip(keys, *(column.tolist() for column in columns), strict=True):
                if batch in held(key) and self._whole_in.get((key, batch), 0) <= number:
                    spans.setdefault((key, batch), []).append((start, start + count))
        runs = [
            (key, held(key)[batch], start, stop)
            for (key, batch), pieces in spans.items()
            for start, stop in _joined(sorted(pieces))
        ]
        self._write(Runs.of(runs, self._rises), edits)


def _is_small(index: Index) -> bool:
    return bool(index.counts.sum() < _SMALL_ROWS and len(index.keys) < _SMALL_ROWS)


def _joined(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Ascending ranges, with those that touch or overlap made one."""
    joined: list[tuple[int, int]] = []
    for start, stop in ranges:
        if joined and joined[-1][1] >= start:
            start, stop = joined[-1][0], max(stop, joined.pop()[1])
        joined.append((start, stop))
    return joined


def _ranges(numbers: Iterable[int]) -> list[tuple[int, int]]:
    return _joined((number, number + 1) for number in sorted(numbers))
