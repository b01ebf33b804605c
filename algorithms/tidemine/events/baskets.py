"""Plain lists of items, which go to columns whole. Each distinct item is checked once."""

from collections.abc import Sequence
from typing import Any

import msgspec

from tidemine.events.columns import names_of
from tidemine.events.lines import PADDING, read_lines
from tidemine.events.schema import check_items
from tidemine.model.transactions import Transactions


def bare_baskets(given: Sequence[Any]) -> Transactions | None:
    """None unless all are just lists of fit items. The slower way then takes them, or says what is wrong."""
    if not given or not isinstance(given[0], list | tuple | set | frozenset):
        return None
    packed = bytearray()
    try:
        msgspec.msgpack.Encoder().encode_into(given if type(given) is list else list(given), packed)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None
    packed += PADDING
    header = 1 if len(given) < 16 else 3 if len(given) < 1 << 16 else 5
    # A line takes a byte or more. Only the pages in use are touched.
    if (lines := read_lines(packed, header, len(given), len(packed), fields=())) is None:
        return None
    try:
        check_items(lines.written)
    except msgspec.ValidationError:
        return None
    items, codes = names_of(lines)
    return Transactions(items, lines.offsets, codes, are_events=True)
