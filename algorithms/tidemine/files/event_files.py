"""Files of events: JSON Lines, or one JSON array."""

import io
from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from tidemine.common.arrays import Ints
from tidemine.events import decode_events
from tidemine.events.mapping import WITH_KEYS
from tidemine.files.bad_rows import BadRows
from tidemine.files.source import Source, reading
from tidemine.model.transactions import Transactions

_BYTES_AT_ONCE = 1 << 19  # Decoded events are large, so few are held at a time.


def read_events(source: Source, bad_rows: BadRows) -> Transactions:
    if source.data[:4096].lstrip().startswith(b"["):
        with reading(source.name, msgspec.DecodeError, RecursionError, UnicodeError):
            events = list(map(bytes, msgspec.json.decode(source.data, type=list[msgspec.Raw])))
        return _decoded(source, events, None, bad_rows)
    parts = [_decoded(source, events, places, bad_rows) for events, places in _runs_of_lines(source)]
    return Transactions.concat(parts) if parts else _decoded(source, [], None, bad_rows)


def _runs_of_lines(source: Source) -> Iterator[tuple[list[bytes], Ints]]:
    """The lines that are not blank, and their numbers."""
    stream, first = io.BytesIO(source.data), 1
    while lines := list(map(bytes.strip, stream.readlines(_BYTES_AT_ONCE))):
        yield (
            list(filter(None, lines)),
            np.flatnonzero(np.fromiter(map(bool, lines), bool, len(lines))) + first,
        )
        first += len(lines)


def _decoded(source: Source, events: list[bytes], places: Ints | None, bad_rows: BadRows) -> Transactions:
    good, refusals = decode_events(events, WITH_KEYS)
    numbers = np.arange(len(events)) + 1 if places is None else places
    for position, _, message in refusals[:1]:
        is_spread = events[position] == b"{"
        place = f"{source.name}, {'transaction' if places is None else 'line'} {numbers[position]}"
        fault = f"{place}: {message}" + "; write each event on one line" * is_spread
        bad_rows.add(
            [numbers[refusal.position] for refusal in refusals],
            fault,
            advises=len(good) > 0 and not is_spread,
        )
    return replace(good, source=source.name, places=None if places is None else places[good.places])
