"""Transactions as events that decode to the same transactions."""

from collections.abc import Iterable
from itertools import pairwise, repeat
from typing import Any

import msgspec
import numpy as np

from tidemine.arrays import Array
from tidemine.events.schema import EventMapping, shape_of
from tidemine.transactions import Transactions


def _positional(name: str, struct: Any) -> Any:
    """The same fields, taken by position, so that `map` can build them."""
    fields = [(field, Any, None) for field in struct.__struct_fields__]
    return msgspec.defstruct(name, fields, omit_defaults=True, gc=False)


_SHAPE = shape_of(EventMapping(key="key"))
_Line = _positional("Line", _SHAPE.line)
_Event = _positional("Event", _SHAPE.event)


def encode_events(transactions: Transactions) -> list[bytes]:
    """One JSON event for each transaction. Keys are left out: they travel beside the events."""
    return list(map(msgspec.json.Encoder().encode, to_events(transactions, with_keys=False)))


def to_events(transactions: Transactions, *, with_keys: bool) -> Iterable[Any]:
    items = np.array(transactions.items, object)[transactions.codes].tolist()
    numbers = transactions.quantities, transactions.prices, transactions.amounts, transactions.probabilities
    bare = all(column is None for column in numbers)
    lines = items if bare else list(map(_Line, items, *map(_stated, numbers)))
    baskets = [lines[start:end] for start, end in pairwise(transactions.offsets.tolist())]
    keys = transactions.keys if with_keys else None
    return map(_Event, _stated(transactions.ids), _stated(transactions.times), _stated(keys), baskets)


def _stated(column: Array | None) -> Iterable[Any]:
    """A column as Python objects, None where nothing is stated."""
    if column is None:
        return repeat(None)
    values: list[Any] = column.tolist()
    for position in np.flatnonzero(column != column).tolist():
        values[position] = None
    return values
