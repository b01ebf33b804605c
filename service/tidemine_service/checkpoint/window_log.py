"""Keeps a miner's windows stored as a log of segments, so that a checkpoint costs what is new.

A revision or void is stored as its one place, and overrides what earlier segments have there. A batch that
has had more of those than it has places is stored whole again, so that its earlier runs can go.

A segment is deleted when none of its runs is needed. Small segments, and those that a few idle keys keep
alive, are rewritten from memory, which bounds the log by the windows' size.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from tidemine.common.arrays import Bools
from tidemine.model.batch import Batch
from tidemine.model.revising import revised_places
from tidemine.stream import Stream
from tidemine_service.checkpoint.documents import WindowsState, segment_name
from tidemine_service.checkpoint.records import Edits
from tidemine_service.checkpoint.restoring import restore_windows
from tidemine_service.checkpoint.segments import Index, Run, encode_segment

_SMALL_ROWS = 2048
_SMALL_SEGMENTS = 16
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
        self._batches: dict[str | None, dict[int, Batch]] = {}
        """As they were last stored."""
        self._rises: dict[str | None, int] = {}
        self._overridden: Counter[_Place] = Counter()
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
            self._batches[key], self._rises[key] = window.batches, window.rise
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
        stream, windows = self._stream, self._stream.windows
        changed = {
            key: (tuple(window.held), window.rise) if (window := windows.get(key)) else ((), 0)
            for key in keys
        }
        state = WindowsState(
            span=stream.settings.span,
            newest=stream.newest if windows and stream.settings.batch_seconds else None,
            transactions=stream.transactions,
        )
        return partial(self._checkpoint, changed, state, afresh)

    def _checkpoint(
        self, changed: Mapping[str | None, tuple[Sequence[Batch], int]], state: WindowsState, afresh: bool
    ) -> tuple[WindowsState, Edits]:
        edits: Edits = {}
        if afresh:
            self._batches, self._rises, self._overridden, self._whole_in = {}, {}, Counter(), {}
            self._live_rows = 0
            for number in list(self._segments):
                self._delete(number, edits)
        self._write([run for key, window in changed.items() for run in self._new_runs(key, *window)], edits)
        # A sweep looks at every run, so it waits until enough rows have left to pay for that.
        if self._left_since_sweep * 8 > self._stored_rows or self._holds_dropped_rows:
            self._sweep(edits)
        if len(self._small) >= _SMALL_SEGMENTS:
            self._rewrite(list(self._small), edits)
        return state.model_copy(update={"segments": _ranges(self._segments)}), edits

    def _new_runs(self, key: str | None, held: Sequence[Batch], rise: int) -> list[Run]:
        before, rise_before = self._batches.pop(key, {}), self._rises.pop(key, 0)
        now = {batch.number: batch for batch in held}
        for number in before.keys() - now.keys():
            self._live_rows -= (left := before[number].places)
            self._left_since_sweep += left + self._overridden.pop((key, number), 0)
            self._whole_in.pop((key, number), None)
        if not now:
            return []
        self._batches[key], self._rises[key] = now, rise
        runs = []
        for number, batch in now.items():
            if (stored := before.get(number)) is not batch:
                start = 0 if stored is None else stored.places
                spans = [(start, batch.places)] if start < batch.places else []
                if stored is not None and stored.edition != batch.edition:
                    spans = self._with_revisions(key, stored, batch, spans)
                runs += [Run(key, batch, *span, rise) for span in spans]
                self._live_rows += batch.places - start
        if not runs and rise != rise_before:
            return [Run(key, now[max(now)], 0, 0, rise)]
        return runs

    def _with_revisions(
        self, key: str | None, stored: Batch, batch: Batch, added: list[tuple[int, int]]
    ) -> list[tuple[int, int]]:
        """The spans of places to store of a batch that was revised."""
        revised, place = revised_places(stored, batch).tolist(), (key, batch.number)
        self._overridden[place] += len(revised)
        if self._overridden[place] < batch.places:
            return _joined([*((row, row + 1) for row in revised), *added])
        self._left_since_sweep += stored.places + self._overridden.pop(place) - len(revised)
        self._whole_in[place] = self._next_number
        return [(0, batch.places)]

    def _write(self, runs: list[Run], edits: Edits) -> None:
        if not runs:
            return
        number, index = self._next_number, Index.of(runs)
        self._next_number += 1
        self._segments[number] = index
        self._stored_rows += int(index.counts.sum())
        self._runs += len(runs)
        if _is_small(index):
            self._small.append(number)
        edits[segment_name(self._name, number)] = partial(encode_segment, runs, index)

    def _sweep(self, edits: Edits) -> None:
        oldest = {key: min(batches) for key, batches in self._batches.items()}
        is_bloated = self._stored_rows > 2 * self._live_rows
        budget = _REWRITTEN_ROWS
        for number, index in list(self._segments.items()):
            alive: Bools = index.batches >= np.array([oldest.get(key, _NO_WINDOW) for key in index.keys])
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
        """Replace segments by one that holds the rows of theirs that are still in a window."""
        spans: dict[_Place, list[tuple[int, int]]] = {}
        for number in numbers:
            keys, *columns = self._delete(number, edits)
            for key, batch, start, count in zip(keys, *(column.tolist() for column in columns), strict=True):
                if batch in self._batches.get(key, ()) and self._whole_in.get((key, batch), 0) <= number:
                    spans.setdefault((key, batch), []).append((start, start + count))
        runs = [
            Run(key, self._batches[key][batch], start, stop, self._rises[key])
            for (key, batch), pieces in spans.items()
            for start, stop in _joined(sorted(pieces))
        ]
        self._write(runs, edits)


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
