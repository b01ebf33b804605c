"""Files of events: JSON Lines, or one JSON array."""

from dataclasses import replace

import msgspec
import numpy as np

from tidemine.errors import InputError
from tidemine.events import decode_events
from tidemine.events.schema import WITH_KEYS
from tidemine.files.source import Source, reading
from tidemine.transactions import Transactions


def read_events(source: Source) -> Transactions:
    if source.data[:4096].lstrip().startswith(b"["):
        with reading(source.name, msgspec.DecodeError, RecursionError):
            events = list(map(bytes, msgspec.json.decode(source.data, type=list[msgspec.Raw])))
        places = None
    else:
        lines = list(map(bytes.strip, source.data.split(b"\n")))
        places = np.flatnonzero(np.fromiter(map(bool, lines), bool, len(lines))) + 1
        events = list(filter(None, lines))
    transactions, refusals = decode_events(events, WITH_KEYS)
    transactions = replace(transactions, source=source.name, places=places)
    if refusals:
        position, reason, message = refusals[0]
        hint = "; write each event on one line" if reason == "not_json" and events[position] == b"{" else ""
        others = f" ({len(refusals) - 1:,} more cannot be used)" if len(refusals) > 1 and not hint else ""
        raise InputError(f"{transactions.place(position)}: {message}{hint}{others}")
    return transactions
