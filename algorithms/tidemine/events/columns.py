"""Checked events, turned into the columns of `Transactions`."""

from collections.abc import Sequence
from itertools import accumulate, chain
from math import nan
from typing import Any

import numpy as np

from tidemine.arrays import Array, Floats, Ints
from tidemine.events.schema import Shape, parse_timestamp
from tidemine.interning import intern
from tidemine.transactions import Transactions


def time_of(event: Any, shape: Shape) -> float:
    timestamp = shape.get["timestamp"](event)
    return nan if timestamp is None else parse_timestamp(timestamp)


def to_columns(events: Sequence[Any], times: list[float], shape: Shape, places: Ints | None) -> Transactions:
    get = shape.get
    baskets = list(map(get["items"], events))
    lines = list(chain.from_iterable(baskets))
    try:
        written, stated = list(map(get["item"], lines)), None
    except AttributeError:  # Some lines are bare items.
        stated = [type(line) is shape.line for line in lines]
        written = [get["item"](line) if full else line for line, full in zip(lines, stated, strict=True)]
        lines = [line for line in lines if type(line) is shape.line]
    items, codes = intern(written, str)

    def numbers(name: str, default: float) -> Floats | None:
        column = _numbers(list(map(get[name], lines)), default)
        if column is None or stated is None:
            return column
        spread = np.full(len(stated), default)
        spread[stated] = column
        return spread

    return Transactions(
        items,
        np.fromiter(accumulate(map(len, baskets), initial=0), np.int64, len(baskets) + 1),
        codes,
        quantities=numbers("quantity", 1.0),
        prices=numbers("price", nan),
        amounts=numbers("amount", nan),
        probabilities=numbers("probability", 1.0),
        times=None if times.count(nan) == len(times) else np.array(times),
        keys=_texts(list(map(get["key"], events))) if "key" in get else None,
        ids=_texts(list(map(get["id"], events))),
        are_events=True,
        places=places,
    )


def _none_stated(values: list[Any]) -> bool:
    return not values or (values[0] is None and values.count(None) == len(values))


def _numbers(values: list[float | None], default: float) -> Floats | None:
    if _none_stated(values):
        return None
    column = np.fromiter(values, np.float64, len(values))
    if default is not nan:
        column[column != column] = default
    return column


def _texts(values: list[str | int | None]) -> Array | None:
    if _none_stated(values):
        return None
    return np.array([None if value is None or value == "" else str(value) for value in values], object)
