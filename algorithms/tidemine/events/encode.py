"""Transactions as events that decode to the same transactions."""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import pairwise, repeat
from typing import Any

import msgspec
import numpy as np

from tidemine.common.arrays import Array
from tidemine.events.mapping import STANDARD, EventMapping
from tidemine.events.schema import Shape
from tidemine.model.transactions import Transactions


def encode_events(transactions: Transactions, mapping: EventMapping | None = None) -> list[bytes]:
    """One JSON event for each transaction. Keys are left out, unless the mapping gives them a place."""
    return list(map(msgspec.json.Encoder().encode, to_events(transactions, mapping or STANDARD)))


def to_events(transactions: Transactions, mapping: EventMapping) -> Iterable[Any]:
    shape = Shape(mapping)
    lines = np.array(transactions.items, object)[transactions.codes].tolist()
    numbers = {
        "quantity": transactions.quantities,
        "price": transactions.prices,
        "amount": transactions.amounts,
        "probability": transactions.probabilities,
    }
    for name in ("quantity", "probability"):
        if numbers[name] is None and mapping.requires(name):
            numbers[name] = np.ones(len(lines))
    if any(column is not None or mapping.requires(name) for name, column in numbers.items()):
        lines = list(_build(shape.line, {"item": lines} | _stated(numbers)))
    baskets = [lines[start:end] for start, end in pairwise(transactions.offsets.tolist())]
    others = {"id": transactions.ids, "timestamp": transactions.times, "key": transactions.keys}
    return _build(shape.message, {"items": baskets} | _stated(others))


def _stated(columns: Mapping[str, Array | None]) -> dict[str, Iterable[Any]]:
    """The columns as Python objects, None where nothing is stated."""
    return {
        name: repeat(None) if column is None else np.where(column != column, None, column).tolist()  # type: ignore[call-overload]
        for name, column in columns.items()
    }


def _build(struct: Any, columns: Mapping[str, Iterable[Any]]) -> Iterable[Any]:
    """An object of the struct's shape for each row. A field that is no column is a nested object."""
    fields = msgspec.structs.fields(struct)
    members = (
        columns[field.name] if field.name in columns else _build(field.type, columns) for field in fields
    )
    return map(_positional(struct), *members)


@cache
def _positional(struct: Any) -> Any:
    """The same fields, taken by position, so that `map` can fill them."""
    names = dict(zip(struct.__struct_fields__, struct.__struct_encode_fields__, strict=True))
    fields = [(name, Any, None) for name in names]
    return msgspec.defstruct(struct.__name__, fields, rename=names, omit_defaults=True, gc=False)
