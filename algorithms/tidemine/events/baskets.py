"""Plain lists of items, put in columns with no step of Python for each line.

msgspec writes the lists as MessagePack, and a kernel gives each distinct run of bytes a code. Only the
distinct items become objects again, and each is checked once.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from tidemine.common.arrays import Bytes, Codes, Ints
from tidemine.common.compiled import kernel, step
from tidemine.common.name_table import LONG, Names, code_of, first_bytes, mixed, no_names
from tidemine.common.words import SLACK, load_word
from tidemine.events.columns import names_of
from tidemine.events.schema import check_items
from tidemine.limits import MAX_LINES
from tidemine.model.transactions import Transactions

_DONE, _NOT_PLAIN, _NAMES_FULL = range(3)
_ARRAY_32 = b"\xdd"


def bare_baskets(given: Sequence[Any]) -> Transactions | None:
    """None unless all are just lists of fit items. The slower way then takes them, or says what is wrong."""
    if not given or not isinstance(given[0], list | tuple | set | frozenset):
        return None
    encoded = bytearray()
    try:
        msgspec.msgpack.Encoder().encode_into(given if type(given) is list else list(given), encoded)
    except (TypeError, ValueError, OverflowError, RecursionError):
        return None
    encoded += bytes(SLACK)
    text, offsets = np.frombuffer(encoded, np.uint8), np.zeros(len(given) + 1, np.int64)
    codes = np.empty(len(text), np.int32)  # A line takes a byte or more. Only the pages in use are touched.
    outcome, room = _NAMES_FULL, min(1 << len(text).bit_length(), 1 << 15)
    while outcome == _NAMES_FULL:
        names = no_names(room, len(text) + room)
        outcome, room = _scan(text, names, offsets, codes), room * 8
    if outcome == _NOT_PLAIN:
        return None
    # The space after each name reads as a number, so every other element is an item.
    distinct = int(names.used[0])
    listed = _ARRAY_32 + (2 * distinct).to_bytes(4, "big") + names.text[: names.starts[distinct]].tobytes()
    written = msgspec.msgpack.decode(listed)[::2]
    try:
        check_items(written)
    except msgspec.ValidationError:
        return None
    items, merged = names_of(written)
    return Transactions(items, offsets, merged[codes[: offsets[-1]]], are_events=True)


@step
def _number(text: Bytes, start: int, size: int) -> int:
    number = 0
    for position in range(start, start + size):
        number = number << 8 | text[position]
    return number


@step
def _array(text: Bytes, position: int) -> tuple[int, int]:
    """The length of the array at this position, or -1 for anything else, and where its elements start."""
    kind = text[position]
    if 0x90 <= kind <= 0x9F:
        return int(kind & 0x0F), position + 1
    size = 2 if kind == 0xDC else 4 if kind == 0xDD else 0
    return _number(text, position + 1, size) if size else -1, position + 1 + size


@step
def _item_size(text: Bytes, position: int) -> int:
    """The bytes of the text or whole number at this position; 0 for anything else."""
    kind = np.int64(text[np.uint64(position)])
    if 0xA0 <= kind <= 0xBF:  # Short text.
        return int(1 + (kind & 0x1F))
    if kind <= 0x7F or kind >= 0xE0:  # A number in one byte.
        return 1
    if 0xCC <= kind <= 0xD3:  # A number in 1, 2, 4 or 8 more.
        return int(1 + (1 << (kind & 3)))
    size = 1 if kind == 0xD9 else 2 if kind == 0xDA else 0
    return 1 + size + _number(text, position + 1, size) if size else 0


@step
def _key(text: Bytes, start: int, end: int) -> np.uint64:
    if end - start < 8:
        return first_bytes(load_word(text, start), end - start)
    key = np.uint64(0)
    while end - start >= 8:
        key, start = mixed(key, load_word(text, start)), start + 8
    return (key ^ first_bytes(load_word(text, start), end - start)) | LONG


@kernel
def _scan(text: Bytes, names: Names, offsets: Ints, codes: Codes) -> int:
    line, position = 0, _array(text, 0)[1]
    for row in range(1, len(offsets)):
        length, position = _array(text, position)
        if not 0 <= length <= MAX_LINES:
            return _NOT_PLAIN
        for _ in range(length):
            end = position + _item_size(text, position)
            if not position < end <= len(text) - SLACK:  # msgspec.Raw can hold any bytes.
                return _NOT_PLAIN
            code = code_of(text, position, end, _key(text, position, end), names)
            if code < 0:
                return _NAMES_FULL
            codes[np.uint64(line)], line, position = code, line + 1, end
        offsets[row] = line
    return _DONE
