"""Reads a gatherer's records as state format 1 has them: with each line as JSON, and keys as bytes."""

from collections.abc import Sequence

import msgspec

from tidemine_service.ingest.gathering.arrival_clock import ArrivalClock
from tidemine_service.ingest.gathering.groups import (
    BAND_BYTES,
    GROUP_BYTES,
    LINE_BYTES,
    Group,
    Key,
    Label,
    Line,
)
from tidemine_service.ingest.keys import key_text


class _Group(msgspec.Struct, array_like=True):
    serial: int
    key: bytes | None
    label: Label
    time: float | None
    received: float
    latest: float
    due: float
    line_bytes: int
    lines: list[bytes]
    bands: dict[str, float]


class _Record(msgspec.Struct, array_like=True):
    clock: float
    grown: list[_Group]
    ended: list[int]
    closed_buckets: list[tuple[bytes | None, int]]


class _Line(Line, array_like=False):
    pass


def holds(record: bytes) -> bool:
    """A record of format 1 is an array of four. Later ones are maps."""
    return record[:1] == b"\x94"


def replay(records: Sequence[bytes]) -> tuple[ArrivalClock, list[Group], list[tuple[Key, int]]]:
    clock, groups, closed_buckets = ArrivalClock(), dict[int, _Group](), []
    for data in records:
        record = msgspec.msgpack.decode(data, type=_Record)
        clock = ArrivalClock(record.clock, record.clock, None, record.clock)
        closed_buckets += [(key_text(key), bucket) for key, bucket in record.closed_buckets]
        for serial in record.ended:
            groups.pop(serial, None)
        for group in record.grown:
            if earlier := groups.get(group.serial):
                earlier.lines += group.lines
                group.lines = earlier.lines
            groups[group.serial] = group
    return clock, list(map(_migrated, groups.values())), closed_buckets


def _migrated(old: _Group) -> Group:
    lines = [Line(*msgspec.structs.astuple(msgspec.json.decode(line, type=_Line))) for line in old.lines]
    nbytes = GROUP_BYTES + LINE_BYTES * len(lines) + BAND_BYTES * len(old.bands)
    times = old.time, old.received, old.latest, old.due
    return Group(
        old.serial, key_text(old.key), old.label, old.key, *times, nbytes, lines=lines, bands=old.bands
    )
