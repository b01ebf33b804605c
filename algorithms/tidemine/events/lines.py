"""Puts the lines of many transactions in columns, with no step of Python for each line.

msgspec writes each transaction's lines as a MessagePack array, and a kernel reads those. A line is a bare
item, a map of its stated fields, or an array of its fields in the standard order. Each distinct item gets a
code, and only those become objects again.
"""

from functools import cache
from typing import Any, NamedTuple

import msgspec
import numpy as np

from tidemine.common.arrays import Array, Bools, Bytes, Codes, Floats, Ints
from tidemine.common.compiled import kernel, step
from tidemine.common.name_table import LONG, Names, code_of, first_bytes, mixed, no_names
from tidemine.common.words import SLACK, load_big_endian, load_word
from tidemine.events.mapping import LINE_FIELDS
from tidemine.limits import MAX_LINES

PADDING = bytes(SLACK)
"""The kernel reads whole words, so this must follow the text."""
_DONE, _UNREADABLE, _NAMES_FULL = range(3)
_DOUBLE, _ARRAY_32 = 0xCB, b"\xdd"
_DEFAULTS = np.array([1.0 if name in ("quantity", "probability") else np.nan for name in LINE_FIELDS[1:]])


class LineColumns(NamedTuple):
    """The lines of some transactions, before their items are named and their money is scaled."""

    written: list[Any]
    """The distinct items, each text or a number."""
    offsets: Ints
    codes: Codes
    numbers: dict[str, Floats]
    """By field, for those that some line states."""


class _Output(NamedTuple):
    offsets: Ints
    codes: Codes
    numbers: Floats
    """A row for each field after the item."""
    is_stated: Bools


def read_lines(
    packed: bytes | bytearray, start: int, count: int, most_lines: int, fields: tuple[str | None, ...]
) -> LineColumns | None:
    """Read `count` arrays from `start` on. None if something else is there.

    `fields` has the name that a map gives each standard field. Without any, only bare items are read.
    """
    text, columns = np.frombuffer(packed, np.uint8), max(len(fields) - 1, 0)
    output = _Output(
        np.zeros(count + 1, np.int64),
        np.empty(most_lines, np.int32),
        np.empty((columns, most_lines)),
        np.zeros(columns, np.bool_),
    )
    outcome, room = _NAMES_FULL, min(2 << most_lines.bit_length(), 1 << 15)
    while outcome == _NAMES_FULL:
        names = no_names(room, len(text) + room)
        outcome, room = _scan(text, start, _field_keys(fields), names, output), room * 8
    if outcome == _UNREADABLE:
        return None
    # The space after each name reads as a number, so every other element is an item.
    distinct, lines = int(names.used[0]), output.offsets[-1]
    listed = _ARRAY_32 + (2 * distinct).to_bytes(4, "big") + names.text[: names.starts[distinct]].tobytes()
    numbers = {
        name: column[:lines].copy()  # A view would keep all five alive.
        for name, column, is_stated in zip(LINE_FIELDS[1:], output.numbers, output.is_stated, strict=False)
        if is_stated
    }
    return LineColumns(msgspec.msgpack.decode(listed)[::2], output.offsets, output.codes[:lines], numbers)


@cache
def _field_keys(fields: tuple[str | None, ...]) -> Array:
    texts = [np.frombuffer(msgspec.msgpack.encode(name) + PADDING, np.uint8) for name in fields]
    return np.array([_key_of_all(text) for text in texts], np.uint64)


@kernel
def _key_of_all(text: Bytes) -> np.uint64:
    return _key(text, 0, len(text) - SLACK)


@step
def _byte(text: Bytes, position: int) -> int:
    return int(np.int64(text[np.uint64(position)]))


@step
def _number(text: Bytes, start: int, size: int) -> int:
    return int(np.int64(load_big_endian(text, start) >> np.uint64(64 - 8 * size)))


@step
def _array(text: Bytes, position: int) -> tuple[int, int]:
    """The length of the array at this position, or -1 for anything else, and where its elements start."""
    kind = _byte(text, position)
    if 0x90 <= kind <= 0x9F:
        return kind & 0x0F, position + 1
    size = 2 if kind == 0xDC else 4 if kind == 0xDD else 0
    return _number(text, position + 1, size) if size else -1, position + 1 + size


@step
def _name_size(text: Bytes, position: int) -> int:
    """The bytes of the text or whole number at this position; 0 for anything else."""
    kind = _byte(text, position)
    if 0xA0 <= kind <= 0xBF:  # Short text.
        return 1 + (kind & 0x1F)
    if kind <= 0x7F or kind >= 0xE0:  # A number in one byte.
        return 1
    if 0xCC <= kind <= 0xD3:  # A number in 1, 2, 4 or 8 more.
        return 1 + (1 << (kind & 3))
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


@step
def _read_fields(
    text: Bytes, position: int, field_keys: Array, output: _Output, line: int
) -> tuple[int, int]:
    """Store the numbers of the map or array here. Returns where its item is, and where it ends.

    msgspec wrote it from a checked line, so it has an item, known names, and doubles or nils.
    """
    is_map, count = _byte(text, position) < 0x90, _byte(text, position) & 0x0F
    item = position = position + 1
    for field in range(count):
        if is_map:
            end = position + _name_size(text, position)
            key, position = _key(text, position, end), end
            while field < len(field_keys) - 1 and field_keys[field] != key:  # Fields keep their order.
                field += 1
        if not field:
            item, position = position, position + _name_size(text, position)
        elif _byte(text, position) == _DOUBLE:
            if not output.is_stated[field - 1]:
                output.is_stated[field - 1] = True
                for other in range(output.numbers.shape[1]):
                    output.numbers[field - 1, other] = _DEFAULTS[field - 1]
            output.numbers[field - 1, line] = np.uint64(load_big_endian(text, position + 1)).view(np.float64)
            position += 9
        else:
            position += 1
    return item, position


@kernel
def _scan(text: Bytes, position: int, field_keys: Array, names: Names, output: _Output) -> int:
    line = 0
    for row in range(1, len(output.offsets)):
        length, position = _array(text, position)
        if not 0 <= length <= MAX_LINES:
            return _UNREADABLE
        for _ in range(length):
            item, end = position, position + _name_size(text, position)
            if len(field_keys) and 0x80 <= _byte(text, position) <= 0x9F:
                item, end = _read_fields(text, position, field_keys, output, line)
            if not position < end <= len(text) - SLACK:  # msgspec.Raw can hold any bytes.
                return _UNREADABLE
            stop = item + _name_size(text, item)
            code = code_of(text, item, stop, _key(text, item, stop), names)
            if code < 0:
                return _NAMES_FULL
            output.codes[np.uint64(line)], line, position = code, line + 1, end
        output.offsets[row] = line
    return _DONE
