"""Checked events, turned into the columns of `Transactions`."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from math import nan
from typing import Any

import numpy as np

from tidemine.common.arrays import Array, Codes, Ints
from tidemine.common.interning import intern
from tidemine.events.lines import PADDING, LineColumns, read_lines
from tidemine.events.mapping import EventMapping
from tidemine.events.money import scaled
from tidemine.events.packed import without_lines, written_fields
from tidemine.model.catalogue import item_name
from tidemine.model.transactions import VOID, Transactions


def to_columns(
    events: Sequence[Any],
    times: list[float],
    mapping: EventMapping,
    places: Ints | None,
    actions: Array | None = None,
) -> Transactions:
    """Each event is a `PackedEvent`, or a void."""
    if actions is not None:
        voids = (actions == VOID).tolist()
        events = [without_lines(event) if void else event for event, void in zip(events, voids, strict=True)]
    packed = b"".join([*[event.lines for event in events], PADDING])
    lines = read_lines(
        packed, 0, len(events), sum([event.length for event in events]), written_fields(mapping)
    )
    assert lines is not None
    items, codes = names_of(lines)
    return Transactions(
        items,
        lines.offsets,
        codes,
        quantities=lines.numbers.get("quantity"),
        prices=scaled(lines.numbers.get("price"), mapping.money_scale),
        amounts=scaled(lines.numbers.get("amount"), mapping.money_scale),
        costs=scaled(lines.numbers.get("cost"), mapping.money_scale),
        probabilities=lines.numbers.get("probability"),
        times=None if times.count(nan) == len(times) else np.array(times),
        keys=keys_of([event.key for event in events]) if mapping.key else None,
        ids=_ids([event.id for event in events]),
        are_events=True,
        places=places,
        actions=actions,
        id_rule=mapping.id_rule,
    )


def names_of(lines: LineColumns) -> tuple[list[str], Codes]:
    """Distinct names in the form NFC, and codes. One call shows that they need no change, as is usual."""
    with suppress(TypeError):  # Some are numbers.
        if unicodedata.is_normalized("NFC", " ".join(lines.written)):
            return lines.written, lines.codes
    names, merged = intern(lines.written, item_name)
    return names, merged[lines.codes]


def _none_stated(values: list[Any]) -> bool:
    return not values or (values[0] is None and values.count(None) == len(values))


def keys_of(values: list[str | int | None]) -> Array | None:
    if _none_stated(values):
        return None
    keys, codes = intern(values)
    return np.array([None if key is None or key == "" else item_name(key) for key in keys], object)[codes]


def _ids(values: list[str | int | None]) -> Array | None:
    if _none_stated(values):
        return None
    if set(map(type, values)) != {str} or "" in values:
        values = [None if value is None or value == "" else str(value) for value in values]
    return np.fromiter(values, object, len(values))
