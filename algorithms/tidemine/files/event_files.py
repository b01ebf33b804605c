"""Files of events: JSON Lines, or one JSON array."""

import io
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from tidemine.common.arrays import Ints
from tidemine.errors import SettingError, option
from tidemine.events import decode_events
from tidemine.events.mapping import EventMapping
from tidemine.files.bad_rows import BadRows
from tidemine.files.options import ReadOptions, Report
from tidemine.files.source import Source, reading
from tidemine.model.transactions import Transactions

_BYTES_AT_ONCE = 1 << 19  # Decoded events are large, so few are held at a time.


def read_events(source: Source, options: ReadOptions, report: Report) -> Transactions:
    mapping, bad_rows = _mapping(options), BadRows(options.skip_bad_rows)
    if source.data[:4096].lstrip().startswith(b"["):
        with reading(source.name, msgspec.DecodeError, RecursionError, UnicodeError):
            events = list(map(bytes, msgspec.json.decode(source.data, type=list[msgspec.Raw])))
        parts = [_decoded(source, events, np.arange(1, len(events) + 1), "transaction", mapping, bad_rows)]
    else:
        parts = [_decoded(source, *run, "line", mapping, bad_rows) for run in _runs_of_lines(source)]
    runs, skipped = zip(
        *parts or [_decoded(source, [], np.arange(0), "line", mapping, bad_rows)], strict=True
    )
    bad_rows.tell(report)
    if sum(skipped):
        report(
            f"{source.name}: skipped {sum(skipped):,} of the events, which do not match " + option("where")
        )
    return Transactions.concat(runs)


def _mapping(options: ReadOptions) -> EventMapping:
    try:
        scale = float(options.money_scale or 1)
    except ValueError:
        raise SettingError(option("money_scale") + " must be a number such as 0.01") from None
    conditions = {name: _conditions(name, getattr(options, name) or ()) for name in ("where", "void_when")}
    return EventMapping.of(
        conditions | {"ids": options.ids, "money_scale": scale, "timezone": options.timezone}
    )


def _conditions(name: str, stated: Any) -> Any:
    """A field that is given twice may have either value."""
    if isinstance(stated, Mapping):
        return stated
    conditions: dict[str, list[str]] = {}
    for text in stated:
        path, equals, value = text.partition("=")
        if not equals:
            raise SettingError(
                option(name) + f" needs a field and a value, such as type=purchase, not {text!r}"
            )
        conditions.setdefault(path, []).append(value)
    return conditions


def _runs_of_lines(source: Source) -> Iterator[tuple[list[bytes], Ints]]:
    """The lines that are not blank, and their numbers."""
    stream, first = io.BytesIO(source.data), 1
    while lines := list(map(bytes.strip, stream.readlines(_BYTES_AT_ONCE))):
        yield (
            list(filter(None, lines)),
            np.flatnonzero(np.fromiter(map(bool, lines), bool, len(lines))) + first,
        )
        first += len(lines)


def _decoded(
    source: Source, events: list[bytes], places: Ints, unit: str, mapping: EventMapping, bad_rows: BadRows
) -> tuple[Transactions, int]:
    """The transactions, and how many events did not match."""
    good, rejections = decode_events(events, mapping)
    for position, _, message in rejections[:1]:
        is_spread = events[position] == b"{"
        fault = (
            f"{source.name}, {unit} {places[position]}: {message}"
            + "; write each event on one line" * is_spread
        )
        bad_rows.add(
            [places[rejection.position] for rejection in rejections],
            fault,
            advises=len(good) > 0 and not is_spread,
        )
    named = replace(good, source=source.name, places=places[good.places], unit=unit)
    return named, len(events) - len(good) - len(rejections)
