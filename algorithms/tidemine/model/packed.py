"""A few rows as one `bytes`, since a set of arrays costs a kilobyte however little it holds.

Packed rows follow one another with nothing between them, so joining two runs is joining their bytes. In
64-bit words, a row is a header, the optional columns that it states, and two words for each line: the
item's code with the quantity, and the value.
"""

import numpy as np

from tidemine.common.arrays import Array, Bools, Codes, Ints
from tidemine.common.compiled import kernel, step
from tidemine.model.rows import EVENT_COLUMNS, Rows

SMALL = 256
"""Rows are worth packing while they and their lines number at most this."""
_OPTIONAL = ("times", *EVENT_COLUMNS)
_OPTIONAL_COUNT = len(_OPTIONAL)
# A header holds the number of lines, a bit for a visit, and a bit for each optional column.
_LOW = 0xFFFFFFFF
_VISIT_BIT, _FIRST_OPTIONAL_BIT = 32, 33
_NO_TIME = int(np.float64(np.nan).view(np.int64))
_NO_QUANTITIES, _NO_VISITS = np.empty(0, np.int32), np.empty(0, np.bool_)


def pack(rows: Rows, chosen: Ints) -> tuple[bytes, Ints]:
    """The chosen rows, packed, and the byte at which each starts and the last one ends."""
    stated = [
        (bit, column) for bit, name in enumerate(_OPTIONAL) if (column := getattr(rows, name)) is not None
    ]
    optional = np.empty((len(stated), len(chosen)), np.int64)
    for place, (_, column) in enumerate(stated):
        optional[place] = column[chosen].view(np.int64)
    words, starts = _pack(
        chosen,
        rows.offsets,
        rows.codes,
        rows.values.view(np.int64),
        _NO_QUANTITIES if rows.quantities is None else rows.quantities.astype(np.int32, copy=False),
        _NO_VISITS if rows.visits is None else rows.visits,
        optional,
        sum(1 << _FIRST_OPTIONAL_BIT + bit for bit, _ in stated),
    )
    return words.tobytes(), starts


def unpack(packed: bytes, like: Rows) -> Rows:
    """`like` has the item names, and says which columns the lines have."""
    offsets, codes, values, quantities, visits, optional, stated = _unpack(_words(packed))
    times, *others = (optional[bit].copy() if stated >> bit & 1 else None for bit in range(_OPTIONAL_COUNT))
    return Rows(
        like.items,
        offsets,
        codes,
        values.view(like.values.dtype),
        None if like.quantities is None else quantities,
        None if like.visits is None else visits,
        None if times is None else times.view(np.float64),
        *others,
    )


def sliced(packed: bytes, start: int, stop: int) -> bytes:
    first, last = _byte_range(_words(packed), start, stop)
    return packed[first:last]


def recoded(packed: bytes, new_codes: Codes) -> bytes:
    return _recoded(_words(packed), new_codes).tobytes()


def totals(packed: bytes, like: Rows) -> tuple[int, int, float, float, int]:
    """The fields of a batch's `Summary`."""
    return _totals(_words(packed), like.visits is not None)


def _words(packed: bytes) -> Ints:
    return np.frombuffer(packed, np.int64)


@step
def _lines_of(words: Ints, at: int) -> tuple[int, int]:
    """Where the lines of the row at this word start and stop."""
    start = at + 1
    for bit in range(_OPTIONAL_COUNT):
        start += words[at] >> _FIRST_OPTIONAL_BIT + bit & 1
    return start, start + 2 * (words[at] & _LOW)


@kernel
def _pack(
    chosen: Ints,
    offsets: Ints,
    codes: Codes,
    values: Ints,
    quantities: Codes,
    visits: Bools,
    optional: Ints,
    optional_bits: int,
) -> tuple[Ints, Ints]:
    starts = np.zeros(len(chosen) + 1, np.int64)
    for place, row in enumerate(chosen):
        starts[place + 1] = starts[place] + 8 * (1 + len(optional) + 2 * (offsets[row + 1] - offsets[row]))
    words, at = np.empty(starts[-1] // 8, np.int64), 0
    for place, row in enumerate(chosen):
        is_visit = 1 if not len(visits) or visits[row] else 0
        words[at] = offsets[row + 1] - offsets[row] | is_visit << _VISIT_BIT | optional_bits
        for column in range(len(optional)):
            words[at + 1 + column] = optional[column, place]
        at += 1 + len(optional)
        for line in range(offsets[row], offsets[row + 1]):
            words[at] = codes[line] | (np.int64(quantities[line]) << 32 if len(quantities) else 0)
            words[at + 1] = values[line]
            at += 2
    return words, starts


@kernel
def _unpack(words: Ints) -> tuple[Ints, Codes, Ints, Codes, Bools, Array, int]:
    rows = lines = at = stated = 0
    while at < len(words):
        rows, lines, stated = rows + 1, lines + (words[at] & _LOW), stated | words[at] >> _FIRST_OPTIONAL_BIT
        at = _lines_of(words, at)[1]
    offsets, visits = np.zeros(rows + 1, np.int64), np.empty(rows, np.bool_)
    codes, quantities, values = (
        np.empty(lines, np.int32),
        np.empty(lines, np.int32),
        np.empty(lines, np.int64),
    )
    optional = np.zeros((_OPTIONAL_COUNT, rows), np.int64)
    at = line = 0
    for row in range(rows):
        header, at = words[at], at + 1
        visits[row], optional[0, row] = header >> _VISIT_BIT & 1, _NO_TIME
        for bit in range(_OPTIONAL_COUNT):
            if header >> _FIRST_OPTIONAL_BIT + bit & 1:
                optional[bit, row], at = words[at], at + 1
        for _ in range(header & _LOW):
            codes[line], quantities[line], values[line] = words[at] & _LOW, words[at] >> 32, words[at + 1]
            at, line = at + 2, line + 1
        offsets[row + 1] = line
    return offsets, codes, values, quantities, visits, optional, stated


@kernel
def _byte_range(words: Ints, start: int, stop: int) -> tuple[int, int]:
    first = at = 0
    for row in range(stop):
        at = _lines_of(words, at)[1]
        first = at if row < start else first
    return 8 * first, 8 * at


@kernel
def _recoded(words: Ints, new_codes: Codes) -> Ints:
    result, at = words.copy(), 0
    while at < len(words):
        start, at = _lines_of(words, at)
        for word in range(start, at, 2):
            result[word] = words[word] & ~_LOW | new_codes[words[word] & _LOW]
    return result


@kernel
def _totals(words: Ints, counts_visits: bool) -> tuple[int, int, float, float, int]:
    total, losses, earliest, latest, checksum, at = 0, 0, np.inf, -np.inf, 0, 0
    while at < len(words):
        has_time = words[at] >> _FIRST_OPTIONAL_BIT & 1
        if words[at] >> _FIRST_OPTIONAL_BIT + 1 & 1:
            checksum ^= words[at + 1 + has_time]
        if has_time:
            time = np.int64(words[at + 1]).view(np.float64)
            earliest, latest = time if time < earliest else earliest, time if time > latest else latest
        total += words[at] >> _VISIT_BIT & 1 if counts_visits else 0
        start, at = _lines_of(words, at)
        for word in range(start + 1, start if counts_visits else at, 2):
            total, losses = total + max(words[word], 0), losses - min(words[word], 0)
    return total, losses, float(earliest), float(latest), checksum
