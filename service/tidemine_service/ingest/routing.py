"""What rekeying needs to know of each message: which others it must stay with, and its time."""

from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Floats
from tidemine_service.ingest.decoding import Decoder, received_times
from tidemine_service.ingest.records import Records


class Routes(NamedTuple):
    records: Records
    """Unusable ones too, which get their dead letters after rekeying like any other."""
    keys: list[str | None]
    """Records with one key go to one partition. None may go anywhere."""
    times: Floats
    """Unix seconds: the time that a message states, or else Kafka's. NaN if it has neither."""


def routes(decoder: Decoder, records: Records) -> Routes:
    messages = decoder.messages(records)
    keys, times = np.full(len(records), None), received_times(records)
    keys[messages.places] = messages.keys
    if decoder.gather is not None and decoder.gather.by == "id":
        for place, message in zip(messages.places.tolist(), messages.decoded, strict=True):
            if keys[place] is None and message.id is not None:
                keys[place] = str(message.id)
    stated = np.array(messages.times, np.float64)
    times[messages.places] = np.where(np.isnan(stated), messages.received, stated)
    return Routes(records, keys.tolist(), times)
