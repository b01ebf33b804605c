"""Checked events, turned into the columns of `Transactions`."""

import struct
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, chain, compress
from math import nan
from typing import Any

import numpy as np

from tidemine.common.arrays import Array, Codes, Floats, Ints
from tidemine.common.interning import intern
from tidemine.events.mapping import EventMapping
from tidemine.events.money import scaled
from tidemine.model.catalogue import item_name
from tidemine.model.transactions import VOID, Transactions

_BARE = (str, int)


def to_columns(
    events: Sequence[Any],
    times: list[float],
    mapping: EventMapping,
    places: Ints | None,
    actions: Array | None = None,
) -> Transactions:
    """Events and their lines may be any objects that have the standard fields as attributes."""
    if actions is None:
        baskets = [event.items for event in events]
    else:
        baskets = [
            () if void else event.items
            for event, void in zip(events, (actions == VOID).tolist(), strict=True)
        ]
    lines = list(chain.from_iterable(baskets))
    try:
        written, stated = [line.item for line in lines], None
    except AttributeError:  # Some lines are bare items.
        stated = [type(line) not in _BARE for line in lines]
        written = [line if type(line) in _BARE else line.item for line in lines]
        lines = list(compress(lines, stated))
    items, codes = names_of(written)
    rare = lines if _has_rare_fields(lines) else []
    return Transactions(
        items,
        np.fromiter(accumulate(map(len, baskets), initial=0), np.int64, len(baskets) + 1),
        codes,
        quantities=_numbers([line.quantity for line in lines], stated, 1.0),
        prices=scaled(_numbers([line.price for line in lines], stated, nan), mapping.money_scale),
        amounts=scaled(_numbers([line.amount for line in rare], stated, nan), mapping.money_scale),
        costs=scaled(_numbers([line.cost for line in rare], stated, nan), mapping.money_scale),
        probabilities=_numbers([line.probability for line in rare], stated, 1.0),
        times=None if times.count(nan) == len(times) else np.array(times),
        keys=keys_of([event.key for event in events]) if mapping.key else None,
        ids=_ids([event.id for event in events]),
        are_events=True,
        places=places,
        actions=actions,
        id_rule=mapping.id_rule,
    )


def names_of(written: list[Any]) -> tuple[list[str], Codes]:
    """Distinct names in the form NFC, and codes. One call shows that they need no change, as is usual."""
    distinct, codes = intern(written)
    with suppress(TypeError):  # Some are numbers.
        if unicodedata.is_normalized("NFC", " ".join(distinct)):
            return distinct, codes
    names, merged = intern(distinct, item_name)
    return names, merged[codes]


def _has_rare_fields(lines: list[Any]) -> bool:
    """Few feeds have these three, and one pass rules them all out."""
    for line in lines:
        if line.amount is not None or line.cost is not None or line.probability is not None:
            return True
    return False


def _none_stated(values: list[Any]) -> bool:
    return not values or (values[0] is None and values.count(None) == len(values))


def _numbers(values: list[float | None], stated: list[bool] | None, default: float) -> Floats | None:
    """A column of all lines, from the values of those that `stated` marks as more than a bare item."""
    if _none_stated(values):
        return None
    column = np.empty(len(values))
    try:
        struct.pack_into(f"{len(values)}d", column.data, 0, *values)  # Twice as fast as NumPy's conversion.
    except struct.error:
        column[:] = [default if value is None else value for value in values]
    if stated is None:
        return column
    spread = np.full(len(stated), default)
    spread[stated] = column
    return spread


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
