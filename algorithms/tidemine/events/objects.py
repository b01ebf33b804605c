"""The forms in which the library takes transactions: plain Python objects."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from math import nan
from typing import Any

import msgspec
import numpy as np

from tidemine.errors import InputError
from tidemine.events.baskets import bare_baskets
from tidemine.events.columns import to_columns
from tidemine.events.decode import decode_events, reworded
from tidemine.events.encode import to_events
from tidemine.events.mapping import WITH_KEYS, EventMapping
from tidemine.events.packed import PackedEvent, packer
from tidemine.events.schema import Shape
from tidemine.events.timestamps import parse_timestamp
from tidemine.model.transactions import Transactions

_EVENT, _pack = Shape(WITH_KEYS).message, packer(Shape(WITH_KEYS))
_TUPLE_FIELDS = ("item", "quantity", "price")
_FORMS = 'a list of items, a dict like {"bread": 2}, or an event like {"items": [...]}'


def to_transactions(transactions: Iterable[Any]) -> Transactions:
    """Check transactions and put them in columns. Each may be:

    - a dict of item to quantity, `{"bread": 2}`;
    - a list, tuple or set of items, of lines as dicts, or of (item, quantity, price) tuples;
    - an event, `{"items": [...], "timestamp": ..., "key": ..., "id": ...}`.
    """
    transactions = _many(transactions)
    # Only a sequence can be read twice, and a generator may refill the object that it has yielded.
    if isinstance(transactions, Sequence) and (baskets := bare_baskets(transactions)):
        return baskets
    events, times = [], []
    for position, transaction in enumerate(transactions):
        event, time, _ = checked_event(transaction, position)
        events.append(event)
        times.append(time)
    return in_columns(events, times)


def checked_event(transaction: Any, position: int = 0) -> tuple[PackedEvent, float, list[Any]]:
    """A transaction as an event that shares nothing with it, its time or NaN, and its lines."""
    try:
        event = _checked(_as_event(transaction))
        return _pack(event), nan if event.timestamp is None else parse_timestamp(event.timestamp), event.items
    except (ValueError, TypeError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"transaction {position + 1}: {reworded(error)}") from None


def in_columns(events: list[PackedEvent], times: list[float]) -> Transactions:
    return to_columns(events, times, WITH_KEYS, None)


def _as_event(transaction: Any) -> Any:
    if type(transaction) is list:
        return {"items": transaction}
    if type(transaction) is dict or isinstance(transaction, Mapping):
        if isinstance(transaction.get("items"), list | tuple | set | frozenset | dict | np.ndarray):
            return transaction
        return {"items": _quantity_lines(transaction)}
    if isinstance(transaction, Transactions) and len(transaction) == 1:
        return msgspec.to_builtins(next(iter(to_events(transaction, WITH_KEYS))))
    if isinstance(transaction, str | bytes) or not isinstance(transaction, Iterable):
        raise ValueError(f"expected {_FORMS}, not {transaction!r:.80}")
    return {"items": list(transaction)}


def _quantity_lines(quantities: Mapping[Any, Any]) -> list[dict[str, Any]]:
    return [{"item": item, "quantity": quantity} for item, quantity in quantities.items()]


def _checked(event: Any) -> Any:
    try:
        return msgspec.convert(event, _EVENT, strict=False)
    except msgspec.ValidationError:
        return msgspec.convert(_plain(event), _EVENT, strict=False)


def _plain(event: Mapping[str, Any]) -> Any:
    """The event with tuples, times and NumPy's values in their JSON forms. Few events need this."""
    lines = _quantity_lines(event["items"]) if isinstance(event["items"], dict) else event["items"]
    lines = [
        dict(zip(_TUPLE_FIELDS, line, strict=False)) if isinstance(line, tuple) and len(line) <= 3 else line
        for line in lines
    ]
    known = {name: event.get(name) for name in ("id", "timestamp", "key")}
    return msgspec.to_builtins(known | {"items": lines}, enc_hook=_builtin)


def _builtin(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, np.datetime64):
        return str(value)
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"a transaction cannot hold {value!r:.80}")


def decode_objects(transactions: Iterable[Any], mapping: EventMapping) -> Transactions:
    """As `to_transactions`, for events with a producer's own names, units or conditions."""
    bodies = []
    for position, transaction in enumerate(_many(transactions)):
        try:
            bodies.append(msgspec.json.encode(_as_message(transaction, mapping), enc_hook=_builtin))
        except (ValueError, TypeError, RecursionError) as error:
            raise InputError(f"transaction {position + 1}: {reworded(error)}") from None
    decoded, rejections = decode_events(bodies, mapping)
    for position, _, message in rejections[:1]:
        raise InputError(f"transaction {position + 1}: {message}")
    assert decoded.places is not None
    return replace(decoded, places=decoded.places + 1, unit="transaction")


def _as_message(transaction: Any, mapping: EventMapping) -> Any:
    is_dict = isinstance(transaction, Mapping)
    if is_dict and (mapping.items or ((mapping.where or mapping.void_when) and "items" not in transaction)):
        message = dict(transaction)
    else:
        event = _as_event(transaction)
        message = {**event, **_plain(event)}
    _check_finite(message)
    return message


def _check_finite(value: Any) -> None:
    """JSON would hold such a number as null, which then takes a default."""
    if isinstance(value, dict | list | tuple):
        for inner in value.values() if isinstance(value, dict) else value:
            _check_finite(inner)
    elif isinstance(value, float | np.floating) and not np.isfinite(value):
        raise ValueError(f"a transaction cannot hold {value}: use None for a missing value")


def _many(transactions: Any) -> Iterable[Any]:
    if isinstance(transactions, str | bytes | Mapping) or not isinstance(transactions, Iterable):
        raise InputError(
            f"expected many transactions, not one {type(transactions).__name__}: "
            "use add for a single transaction, and tidemine.read for a file"
        )
    return transactions
