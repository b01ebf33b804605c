"""Finds what each message does, by `where` and `void_when`, before it is decoded as an event.

A topic's other messages, such as page views, need not look like events at all.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypedDict

import msgspec
import numpy as np

from tidemine.common.arrays import Array
from tidemine.events.bounds import strip_registry_header
from tidemine.events.conditions import matching
from tidemine.events.mapping import EventMapping
from tidemine.events.paths import tree_of
from tidemine.model.transactions import ADD, VOID

SKIP = -1
"""Stands beside the actions of `Transactions`."""


def actions_of(documents: list[Any], mapping: EventMapping) -> Array:
    """`ADD`, `VOID` or `SKIP` for each. What is no JSON object gets `ADD`, and is rejected when decoded."""
    actions = np.full(len(documents), ADD, np.int8)
    if mapping.where:
        is_object = np.array([type(document) is dict for document in documents], bool)
        actions[is_object & ~np.array(matching(documents, mapping.where), bool)] = SKIP
    if mapping.void_when:
        actions[np.array(matching(documents, mapping.void_when), bool)] = VOID
    return actions


def select(bodies: Sequence[bytes], mapping: EventMapping) -> Array:
    decode = _decoder((*mapping.where, *mapping.void_when))
    documents: list[Any] = []
    rest = iter(bodies)
    while len(documents) < len(bodies):
        try:
            documents.extend(map(decode, rest))
        except (ValueError, msgspec.DecodeError):
            documents.append(_decode_in_full(bodies[len(documents)]))
    return actions_of(documents, mapping)


def _decode_in_full(body: bytes) -> Any:
    try:
        return msgspec.json.decode(strip_registry_header(body))
    except (ValueError, msgspec.DecodeError):
        return None


@cache
def _decoder(paths: tuple[str, ...]) -> Callable[[bytes], Any]:
    """Makes objects only of the fields on these paths, and passes over the rest."""
    outermost = [path for path in paths if not any(path.startswith(f"{other}.") for other in paths)]
    return msgspec.json.Decoder(_only(tree_of(dict.fromkeys(outermost)))).decode


def _only(tree: dict[str, Any] | None) -> Any:
    if tree is None:
        return Any
    return TypedDict("Only", {name: _only(branch) for name, branch in tree.items()}, total=False)  # type: ignore[operator]
