"""Checked events, turned into the columns of `Transactions`."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate, chain, compress
from math import nan
from typing import Any

import numpy as np

from tidemine.common.arrays import Array, Floats, Ints
from tidemine.common.instants import iso_seconds
from tidemine.common.interning import intern
from tidemine.events.schema import Shape, parse_timestamp
from tidemine.limits import EARLIEST_TIME, LATEST_TIME
from tidemine.transactions import Transactions


def time_of(event: Any) -> float:
    return nan if event.timestamp is None else parse_timestamp(event.timestamp)


def times_of(events: Sequence[Any]) -> list[float]:
    """The same as `time_of` for each, but quicker where all are ISO 8601."""
    with suppress(ValueError, TypeError):
        times = iso_seconds([event.timestamp for event in events])
        if min(times) >= EARLIEST_TIME and max(times) < LATEST_TIME:
            return times
    return list(map(time_of, events))


def to_columns(events: Sequence[Any], times: list[float], shape: Shape, places: Ints | None) -> Transactions:
    baskets = [event.items for event in events]
    lines = list(chain.from_iterable(baskets))
    try:
        written, stated = [line.item for line in lines], None
    except AttributeError:  # Some lines are bare items.
        stated = [type(line) is shape.line for line in lines]
        written = [line.item if type(line) is shape.line else line for line in lines]
        lines = list(compress(lines, stated))
    items, codes = intern(written, str)
    return Transactions(
        items,
        np.fromiter(accumulate(map(len, baskets), initial=0), np.int64, len(baskets) + 1),
        codes,
        quantities=_numbers([line.quantity for line in lines], stated, 1.0),
        prices=_numbers([line.price for line in lines], stated, nan),
        amounts=_numbers([line.amount for line in lines], stated, nan),
        probabilities=_numbers([line.probability for line in lines], stated, 1.0),
        times=None if times.count(nan) == len(times) else np.array(times),
        keys=_texts([event.key for event in events]) if "key" in shape.get else None,
        ids=_texts([event.id for event in events]),
        are_events=True,
        places=places,
    )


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


def _texts(values: list[str | int | None]) -> Array | None:
    if _none_stated(values):
        return None
    return np.array([None if value is None or value == "" else str(value) for value in values], object)
