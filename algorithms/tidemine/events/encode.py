"""Transactions as events that decode to the same transactions."""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from tidemine.common.arrays import Array
from tidemine.errors import InputError
from tidemine.events.mapping import EVENT_FIELDS, LINE_FIELDS, STANDARD, EventMapping
from tidemine.events.money import scaled
from tidemine.events.paths import put_at, tree_of, value_at
from tidemine.model.transactions import VOID, Transactions


def encode_events(transactions: Transactions, mapping: EventMapping | None = None) -> list[bytes]:
    """One JSON event for each transaction. Keys are left out, unless the mapping gives them a place."""
    return list(map(msgspec.json.Encoder().encode, to_events(transactions, mapping or STANDARD)))


def to_events(transactions: Transactions, mapping: EventMapping) -> Iterable[Any]:
    lines = np.array(transactions.items, object)[transactions.codes].tolist()
    money = {"price": transactions.prices, "amount": transactions.amounts, "cost": transactions.costs}
    numbers = {name: scaled(column, mapping.money_scale, undo=True) for name, column in money.items()}
    for name, column in (("quantity", transactions.quantities), ("probability", transactions.probabilities)):
        numbers[name] = np.ones(len(lines)) if column is None and mapping.requires(name) else column
    if any(column is not None or mapping.requires(name) for name, column in numbers.items()):
        lines = list(_objects(mapping.paths_of(LINE_FIELDS), {"item": lines} | _stated(numbers)))
    baskets = [lines[start:end] for start, end in pairwise(transactions.offsets.tolist())]
    others = {"id": transactions.ids, "timestamp": transactions.times, "key": transactions.keys}
    events = _objects(mapping.paths_of(EVENT_FIELDS), {"items": baskets} | _stated(others))
    voids = np.zeros(len(baskets), bool) if transactions.actions is None else transactions.actions == VOID
    if voids.any() and not mapping.void_when:
        raise InputError(
            f"{transactions.place(int(voids.argmax()))}: a void needs events.void_when to be sent"
        )
    if not mapping.where and not voids.any():
        return events
    return [
        _marked(event, mapping.void_when if void else mapping.where)
        for event, void in zip(events, voids, strict=True)
    ]


def _marked(event: Any, conditions: Mapping[str, Any]) -> Any:
    """The event, with the fields that make it match."""
    document = msgspec.to_builtins(event)
    for path, values in conditions.items():
        if value_at(document, path) is None:
            put_at(document, path, values[0])
    return document


def _stated(columns: Mapping[str, Array | None]) -> dict[str, Iterable[Any]]:
    """The columns that there are, as Python objects, None where nothing is stated."""
    return {
        name: np.where(column != column, None, column).tolist()  # type: ignore[call-overload]
        for name, column in columns.items()
        if column is not None
    }


def _objects(paths: Mapping[str, tuple[str, ...]], columns: Mapping[str, Iterable[Any]]) -> Iterable[Any]:
    """An object for each row, with each column's value at its first path."""
    return _nested(tree_of({own[0]: columns[name] for name, own in paths.items() if name in columns}))


def _nested(tree: dict[str, Any]) -> Iterable[Any]:
    members = (_nested(branch) if isinstance(branch, dict) else branch for branch in tree.values())
    return map(_positional(tuple(tree)), *members)


@cache
def _positional(names: tuple[str, ...]) -> Any:
    """A type with these fields, taken by position, so that `map` can fill them."""
    attributes = {f"field{position}": name for position, name in enumerate(names)}
    members = [(attribute, Any, None) for attribute in attributes]
    return msgspec.defstruct("Written", members, rename=attributes, omit_defaults=True, gc=False)
