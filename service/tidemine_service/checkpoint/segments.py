"""A segment: rows that one checkpoint added to a miner's windows, over all of its keys."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Ints
from tidemine.limits import EARLIEST_TIME, LATEST_TIME
from tidemine.measures import MEASURES
from tidemine.model.batch import Batch, rows_of, with_their_voids
from tidemine.model.rows import EVENT_COLUMNS, Rows, narrowed
from tidemine.settings import Settings
from tidemine_service.checkpoint.packing import Packed, pack, require

_LARGEST = 2**62
_SEGMENT_ROWS = 50_000

Run = tuple[str | None, Batch, int, int]
"""A key, one of its batches, and the start and stop of some consecutive places (rows and voids) in it."""


class Index(NamedTuple):
    """Where a segment's runs belong, in columns."""

    keys: list[str | None]
    batches: Ints
    starts: Ints
    counts: Ints


class Runs(NamedTuple):
    """Runs to store, in columns. One of no rows records only that its key's threshold has risen."""

    places: Index
    batches: list[Batch]
    rises: Ints

    @classmethod
    def of(cls, runs: Sequence[Run], rises: Mapping[str | None, int]) -> "Runs":
        starts, stops = (np.array([run[field] for run in runs], np.int64) for field in (2, 3))
        return cls.of_columns([run[0] for run in runs], [run[1] for run in runs], starts, stops, rises)

    @classmethod
    def of_columns(
        cls,
        keys: list[str | None],
        batches: list[Batch],
        starts: Ints,
        stops: Ints,
        rises: Mapping[str | None, int],
    ) -> "Runs":
        numbers = np.array([batch.number for batch in batches], np.int64)
        own_rises = np.fromiter(map(rises.get, keys, repeat(0)), np.int64, len(keys))
        return cls(Index(keys, numbers, starts, stops - starts), batches, own_rises)

    def followed_by(self, later: "Runs") -> "Runs":
        if not later.batches:
            return self
        columns = map(np.append, self.places[1:], later.places[1:])
        index = Index(self.places.keys + later.places.keys, *columns)
        return Runs(index, self.batches + later.batches, np.append(self.rises, later.rises))

    def in_segments(self) -> Iterator["Runs"]:
        """Cut so that encoding one is brief, and reuses the memory of the last."""
        lots = np.cumsum(self.places.counts) // _SEGMENT_ROWS
        for start, stop in pairwise([*np.unique(lots, return_index=True)[1].tolist(), len(lots)]):
            index = Index._make(column[start:stop] for column in self.places)
            yield Runs(index, self.batches[start:stop], self.rises[start:stop])


class Segment(NamedTuple):
    """A segment as it is read back: the rows of its runs, end to end."""

    places: Index
    rises: Ints
    rows: Rows


def encode_segment(runs: Runs) -> bytes:
    index, parts, with_voids = runs.places, list(runs.batches), cache(Batch.with_voids)
    for run in np.flatnonzero(index.counts < [batch.places for batch in parts]).tolist():
        start = int(index.starts[run])
        parts[run] = with_voids(parts[run]).part(start, start + int(index.counts[run]))
    rows = rows_of(with_their_voids(parts)).compact(in_order=False)
    arrays = {
        "batches": index.batches,
        "starts": index.starts,
        "counts": index.counts,
        "rises": runs.rises,
        "lengths": np.diff(rows.offsets),
        "codes": rows.codes,
        "values": rows.values,
        "quantities": rows.quantities,
        "visits": rows.visits,
        "times": rows.times,
        **{name: getattr(rows, name) for name in EVENT_COLUMNS},
    }
    return pack({"keys": index.keys, "items": rows.items}, arrays)


def decode_segment(document: bytes, settings: Settings) -> Segment:
    packed = Packed(document)
    rows = _decode_rows(packed, settings.algorithm)
    keys = packed.fields["keys"]
    kinds = {str, type(None)} if settings.per_key else {type(None)}
    require(isinstance(keys, list) and set(map(type, keys)) <= kinds)
    index = Index(
        keys,
        packed.array("batches", np.int64, len(keys), (-_LARGEST, _LARGEST)),
        packed.array("starts", np.int64, len(keys), (0, _LARGEST)),
        packed.array("counts", np.int64, len(keys), (0, len(rows))),
    )
    require(index.counts.sum() == len(rows))
    return Segment(index, packed.array("rises", np.int64, len(keys), (0, np.inf)), rows)


def _decode_rows(packed: Packed, algorithm: str) -> Rows:
    items, offsets, codes = packed.ragged()
    count, lines = len(offsets) - 1, len(codes)
    if MEASURES[algorithm].multiplies:
        values = packed.array("values", np.float64, lines, (0, 1))
    else:
        values = packed.array("values", np.int64, lines)
    times = packed.optional("times", np.float64, count)
    require(times is None or not ((times < EARLIEST_TIME) | (times >= LATEST_TIME)).any())
    return Rows(
        items,
        offsets,
        codes,
        values,
        narrowed(packed.array("quantities", np.int32, lines, (0, 2**31 - 1)))
        if MEASURES[algorithm].has_ranges
        else None,
        packed.optional("visits", np.bool_, count),
        times,
        *[packed.optional(name, np.int64, count) for name in EVENT_COLUMNS],
    )
