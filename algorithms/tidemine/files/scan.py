"""Kernels that scan SPMF text in one pass.

Most names and numbers fit in one eight-byte word. Finding their ends by arithmetic on the word avoids a
mispredicted branch for each, which is most of what a byte-by-byte scan costs.
"""

from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Bytes, Codes, Floats, Ints
from tidemine.common.compiled import kernel, step
from tidemine.common.name_table import LONG, Names, code_of, first_bytes, mixed
from tidemine.common.words import HIGH_BITS, ONES, first_flagged, load_word

# A form is known by the byte that ends a name, beside blanks.
ITEMS, UTILITIES, PROBABILITIES, QUANTITIES = b" :(,"
DONE, MALFORMED, NAMES_FULL = range(3)
_NEWLINE, _SPACE, _MINUS, _POINT, _CLOSE, _HASH, _PERCENT, _AT = b"\n -.)#%@"
_POWERS = 10.0 ** np.arange(8)


class Scanned(NamedTuple):
    """What a scan fills. `ends` and `places` have a value for each row, the others for each line."""

    ends: Ints
    places: Ints
    codes: Codes
    numbers: Floats
    hard: Ints
    """Rows of (line, start, end) for numbers that are not short decimals; `hard[0, 0]` counts them."""


@kernel
def count_rows_and_lines(text: Bytes, form: int) -> tuple[int, int]:
    """Upper bounds on the transactions and on their lines, by which a scan's arrays are sized."""
    newlines = starts = 0
    for block in range(0, len(text), 1 << 15):
        part = text[block : block + (1 << 15) + 1]
        # Narrow counters let the loop run on wide vectors.
        in_block, started = np.uint16(0), np.uint16(0)
        for position in range(len(part) - 1):
            in_block = np.uint16(in_block + (part[position] == _NEWLINE))
            started = np.uint16(started + ((part[position] > _SPACE) & (part[position + 1] <= _SPACE)))
        newlines += int(in_block)
        starts += int(started)
    newlines += 1
    return newlines, (starts + newlines) // 2 if form == UTILITIES else starts


@step
def _skip_blanks(text: Bytes, position: int) -> int:
    while text[np.uint64(position)] <= _SPACE and text[np.uint64(position)] != _NEWLINE:
        position += 1
    return position


@step
def _length_in(word: np.uint64, mark: int) -> int:
    """How many bytes come before the first blank or `mark`, up to 8."""
    unlike = word ^ (ONES * np.uint64(mark))
    blanks = (word - ONES * np.uint64(_SPACE + 1)) & ~word
    return first_flagged((blanks | ((unlike - ONES) & ~unlike)) & HIGH_BITS)  # type: ignore[no-any-return]


@step
def _token(text: Bytes, position: int, mark: int) -> tuple[np.uint64, int]:
    """The key of the token at `position`, and where it ends."""
    word = load_word(text, position)
    length = _length_in(word, mark)
    if length < 8:
        return first_bytes(word, length), position + length
    key = np.uint64(0)
    while length == 8:
        key = mixed(key, word)
        position += 8
        word = load_word(text, position)
        length = _length_in(word, mark)
    return (key ^ first_bytes(word, length)) | LONG, position + length


@step
def _digits(text: Bytes, position: int) -> tuple[int, int]:
    """The value of up to eight digits at `position`, and how many there are."""
    word = load_word(text, position) ^ (ONES * np.uint64(0x30))
    length = first_flagged(((word + ONES * np.uint64(0x76)) | word) & HIGH_BITS)
    if length == 0:
        return 0, 0
    word <<= np.uint64(64 - 8 * length)
    # Neighbours join into numbers of two digits, then four, then eight.
    word = (word * np.uint64(10 << 8 | 1)) >> np.uint64(8) & np.uint64(0x00FF00FF00FF00FF)
    word = (word * np.uint64(100 << 16 | 1)) >> np.uint64(16) & np.uint64(0x0000FFFF0000FFFF)
    return np.int64((word * np.uint64(10000 << 32 | 1)) >> np.uint64(32)), length  # type: ignore[return-value]


@step
def _number(text: Bytes, start: int, mark: int, out: Scanned, line: int) -> int:
    """Store the number at `start`, and return where it ends."""
    position = start
    sign = 1.0
    if text[np.uint64(position)] == _MINUS:
        position, sign = position + 1, -1.0
    whole, length = _digits(text, position)
    position += length
    value = float(whole)
    if text[np.uint64(position)] == _POINT:
        fraction, places = _digits(text, position + 1)
        if places < 8:
            # Both sides are exact in a double, so the one division rounds correctly.
            value = (value * _POWERS[places] + fraction) / _POWERS[places]
            position += 1 + places
    out.numbers[np.uint64(line)] = sign * value
    if length == 0 or (text[np.uint64(position)] > _SPACE and text[np.uint64(position)] != mark):
        position = _token(text, start, mark)[1]
        hard = out.hard[0, 0] = out.hard[0, 0] + 1
        out.hard[hard, 0] = line
        out.hard[hard, 1] = start
        out.hard[hard, 2] = position
    return position


@step
def _utilities(text: Bytes, position: int, out: Scanned, first: int, last: int) -> int:
    """Read `:total:utilities` for the lines `first` to `last`. Returns the end, or -1."""
    if text[position] != UTILITIES:
        return -1
    position = _skip_blanks(text, _token(text, _skip_blanks(text, position + 1), UTILITIES)[1])
    if text[position] != UTILITIES:
        return -1
    position = _skip_blanks(text, position + 1)
    for line in range(first, last):
        if text[np.uint64(position)] == _NEWLINE:
            return -1
        position = _skip_blanks(text, _number(text, position, _SPACE, out, line))
    return position


@step
def _row(
    text: Bytes, position: int, form: int, names: Names, out: Scanned, line: int
) -> tuple[int, int, int]:
    """Read one transaction. Returns the outcome, the position of its newline and the lines so far."""
    first = line
    while text[np.uint64(position)] != _NEWLINE and text[np.uint64(position)] != form:
        key, end = _token(text, position, form)
        code = code_of(text, position, end, key, names)
        if code < 0 or line == len(out.codes):
            return NAMES_FULL if code < 0 else MALFORMED, position, line
        out.codes[np.uint64(line)] = code
        if form != UTILITIES and form != ITEMS:
            if text[np.uint64(end)] != form:
                return MALFORMED, position, line
            end = _number(text, end + 1, _CLOSE if form == PROBABILITIES else _SPACE, out, line)
            if form == PROBABILITIES:
                if text[np.uint64(end)] != _CLOSE or text[np.uint64(end + 1)] > _SPACE:
                    return MALFORMED, position, line
                end += 1
        line += 1
        position = _skip_blanks(text, end)
    end = _utilities(text, position, out, first, line) if form == UTILITIES else position
    return (MALFORMED, position, line) if end < 0 or text[end] != _NEWLINE else (DONE, end, line)


@kernel
def scan(text: Bytes, start: int, end: int, form: int, names: Names, out: Scanned) -> tuple[int, int, int]:
    """Scan from `start` to `end`, which follows a newline. Returns the outcome, the position and the rows."""
    position, rows, lines, place = start, 0, 0, 0
    while position < end:
        position = _skip_blanks(text, position)
        first = text[position]
        if first in (_NEWLINE, _HASH, _PERCENT, _AT):
            while text[position] != _NEWLINE:
                position += 1
        else:
            outcome, position, lines = _row(text, position, form, names, out, lines)
            if outcome != DONE:
                return outcome, position, rows
            out.ends[rows] = lines
            out.places[rows] = place
            rows += 1
        position += 1
        place += 1
    return DONE, position, rows


@kernel
def move_lines(codes: Codes, numbers: Floats, start: int, first: int, last: int, renamed: Codes) -> None:
    """Move the lines at `start` down to `first:last`, giving their items new codes."""
    for line in range(last - first):
        codes[np.uint64(first + line)] = renamed[np.uint32(codes[np.uint64(start + line)])]
    if len(numbers) and start != first:
        for line in range(last - first):
            numbers[np.uint64(first + line)] = numbers[np.uint64(start + line)]
