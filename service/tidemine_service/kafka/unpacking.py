"""Reads the input's record batches in one compiled pass, with no Python object for each record."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from kafka.errors import CorruptRecordError

from tidemine.common.arrays import Bytes, Ints, offsets_of
from tidemine.common.compiled import kernel, step
from tidemine.common.slices import Slices
from tidemine_service.ingest.headers import Headers
from tidemine_service.ingest.records import Records
from tidemine_service.kafka.internals import WholeBatch

_LOG_APPEND_TIME = 1


def unpack(polled: Sequence[Any]) -> Records:
    batches = [record.value for record in polled if isinstance(record.value, WholeBatch)]
    if len(batches) < len(polled):  # Some are in a format from before Kafka 0.11.
        groups = (
            record.value.batch if isinstance(record.value, WholeBatch) else [record] for record in polled
        )
        return Records.of([record for group in groups for record in group])
    bodies = [batch.body() for batch in batches]
    data, counts = b"".join(bodies), np.array([batch.records_count for batch in batches], np.int64)
    if (counts < 0).any() or counts.sum() > len(data):
        raise CorruptRecordError("a record batch of the input has an impossible count")
    fields = np.empty((9, counts.sum()), np.int64)
    raw, bounds = np.frombuffer(data, np.uint8), offsets_of(np.array(list(map(len, bodies)), np.int64))
    is_sound = _locate(raw, bounds, counts, fields)
    spans = np.empty((fields[6].sum() if is_sound else 0, 4), np.int64)
    if not (is_sound and _locate_headers(raw, fields, spans)):
        raise CorruptRecordError("a record batch of the input does not hold what its lengths say")
    is_stamped = np.repeat([batch.timestamp_type == _LOG_APPEND_TIME for batch in batches], counts)
    first_times = [
        b.max_timestamp if b.timestamp_type == _LOG_APPEND_TIME else b.first_timestamp for b in batches
    ]
    return Records(
        Slices(data, fields[2], fields[3]),
        Slices(data, fields[4], fields[5]),
        np.repeat(np.array(first_times, np.float64), counts) + np.where(is_stamped, 0, fields[0]),
        np.repeat(np.array([batch.base_offset for batch in batches], np.int64), counts) + fields[1],
        Headers(data, np.repeat(np.arange(counts.sum()), fields[6]), spans) if len(spans) else None,
    )


@kernel
def _locate(data: Bytes, bounds: Ints, counts: Ints, fields: Ints) -> bool:
    """Fill in each record's time and offset deltas, the starts and stops of its key and value, and the
    count, start and stop of its headers."""
    record = 0
    for batch in range(len(counts)):
        place, end = bounds[batch], bounds[batch + 1]
        for _ in range(counts[batch]):
            length, place = _varint(data, place, end)
            if not 0 < length <= end - place:
                return False
            following = place + length
            fields[0, record], place = _varint(data, place + 1, following)
            fields[1, record], place = _varint(data, place, following)
            for field in (2, 4):
                length, place = _varint(data, place, following)
                if max(length, 0) > following - place:
                    return False
                fields[field, record], fields[field + 1, record] = place, place + max(length, -1)
                place += max(length, 0)
            headers, place = _varint(data, place, following)
            if not 0 <= headers <= following - place:
                return False
            fields[6, record], fields[7, record], fields[8, record] = headers, place, following
            place, record = following, record + 1
        if place != end:
            return False
    return True


@kernel
def _locate_headers(data: Bytes, fields: Ints, spans: Ints) -> bool:
    """Fill in the starts and stops of each header's name and value."""
    header = 0
    for record in range(fields.shape[1]):
        place, end = fields[7, record], fields[8, record]
        for _ in range(fields[6, record]):
            for field in (0, 2):
                length, place = _varint(data, place, end)
                if max(length, 0) > end - place:
                    return False
                spans[header, field], spans[header, field + 1] = place, place + max(length, 0)
                place += max(length, 0)
            header += 1
    return True


@step
def _varint(data: Bytes, place: int, end: int) -> tuple[int, int]:
    """A zigzag number and the place after it, which is past `end` if the number runs over."""
    bits, shift = 0, 0
    while place < end and shift < 64:
        byte = int(np.int64(data[place]))
        bits, shift, place = bits | (byte & 0x7F) << shift, shift + 7, place + 1
        if byte < 0x80:
            return (bits >> 1 & 0x7FFFFFFFFFFFFFFF) ^ -(bits & 1), place
    return 0, end + 1
