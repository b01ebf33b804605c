"""Files of events: JSON Lines, or one JSON array."""

import io
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import msgspec
import numpy as np

from tidemine.common.arrays import Ints, offsets_of
from tidemine.common.interning import intern
from tidemine.errors import InputError
from tidemine.events import decode_events
from tidemine.events.schema import WITH_KEYS
from tidemine.files.source import Source, reading
from tidemine.transactions import Transactions

_BYTES_AT_ONCE = 1 << 19  # Decoded events are large, so few are held at a time.
_LINE_DEFAULTS = {"quantities": 1.0, "prices": np.nan, "amounts": np.nan, "probabilities": 1.0}
_TRANSACTION_DEFAULTS = {"times": np.nan, "keys": None, "ids": None}


def read_events(source: Source) -> Transactions:
    if source.data[:4096].lstrip().startswith(b"["):
        with reading(source.name, msgspec.DecodeError, RecursionError, UnicodeError):
            events = list(map(bytes, msgspec.json.decode(source.data, type=list[msgspec.Raw])))
        return _decoded(source, events, None)
    parts = [_decoded(source, events, places) for events, places in _runs_of_lines(source)]
    return _joined(parts) if parts else _decoded(source, [], None)


def _runs_of_lines(source: Source) -> Iterator[tuple[list[bytes], Ints]]:
    """The lines that are not blank, and their numbers."""
    stream, first = io.BytesIO(source.data), 1
    while lines := list(map(bytes.strip, stream.readlines(_BYTES_AT_ONCE))):
        yield (
            list(filter(None, lines)),
            np.flatnonzero(np.fromiter(map(bool, lines), bool, len(lines))) + first,
        )
        first += len(lines)


def _decoded(source: Source, events: list[bytes], places: Ints | None) -> Transactions:
    transactions, refusals = decode_events(events, WITH_KEYS)
    transactions = replace(transactions, source=source.name, places=places)
    for position, _, message in refusals[:1]:
        hint = "; write each event on one line" if events[position] == b"{" else ""
        raise InputError(f"{transactions.place(position)}: {message}{hint}")
    return transactions


def _joined(parts: list[Transactions]) -> Transactions:
    items, shared = intern(list(chain.from_iterable(part.items for part in parts)))
    firsts = offsets_of(np.array([len(part.items) for part in parts]))
    lines, rows = [len(part.codes) for part in parts], list(map(len, parts))
    return replace(
        parts[0],
        items=items,
        offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in parts])),
        codes=np.concatenate(
            [shared[first:][part.codes] for part, first in zip(parts, firsts, strict=False)]
        ),
        places=_column(parts, "places", rows, 0),
        **{name: _column(parts, name, lines, default) for name, default in _LINE_DEFAULTS.items()},
        **{name: _column(parts, name, rows, default) for name, default in _TRANSACTION_DEFAULTS.items()},
    )


def _column(parts: list[Transactions], name: str, sizes: list[int], default: float | None) -> Any:
    columns = [getattr(part, name) for part in parts]
    if all(column is None for column in columns):
        return None
    pairs = zip(columns, sizes, strict=True)
    return np.concatenate([np.full(size, default) if column is None else column for column, size in pairs])
