"""What rekeying needs to know of each message: which others it must stay with, and its time."""

from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Floats, Ints, offsets_of
from tidemine_service.ingest.debezium import as_change
from tidemine_service.ingest.decoding import Decoder, Messages, received_times
from tidemine_service.ingest.records import Records


class Routes(NamedTuple):
    records: Records
    """Unusable ones too, which get their dead letters after rekeying like any other."""
    keys: list[str | None]
    """Records with one key go to one partition. None may go anywhere."""
    times: Floats
    """Unix seconds: the time that a message states, or else Kafka's. NaN if it has neither."""


def routes(decoder: Decoder, records: Records) -> Routes:
    """Raises RegistryAwayError."""
    messages = decoder.messages(records)
    places = messages.places
    if messages.rows is not None and len(np.unique(places)) < len(places):
        records, places = _split(records, messages)
    keys, times = np.full(len(records), None), received_times(records)
    keys[places] = messages.keys
    if decoder.gather is None or decoder.gather.by == "id":
        # Without a key, an id's lines, edits and voids must still stay together.
        for row in np.flatnonzero(np.equal(messages.keys, None)).tolist():  # type: ignore[call-overload]
            if (id := messages.decoded[row].id) is not None:
                keys[places[row]] = str(id)
    stated = np.array(messages.times, np.float64)
    times[places] = np.where(np.isnan(stated), messages.received, stated)
    return Routes(records, keys.tolist(), times)


def _split(records: Records, messages: Messages) -> tuple[Records, Ints]:
    """An update that moves a row to another id or key becomes a delete and an insert, each with its route."""
    assert messages.rows is not None and messages.actions is not None
    counts = np.maximum(np.bincount(messages.places, minlength=len(records)), 1)
    split = [records[place] for place in np.repeat(np.arange(len(records)), counts).tolist()]
    is_second = np.append(False, np.diff(messages.places) == 0)
    places = offsets_of(counts)[messages.places] + is_second
    for row in np.flatnonzero(counts[messages.places] > 1):
        value = as_change(messages.rows[row], messages.actions[row])
        split[places[row]] = split[places[row]]._replace(value=value)
    return Records.of(split), places
