"""The one text writer behind JSON, CSV and SPMF output.

A record is some lists of tokens and then some numbers, with fixed text before each and at the end. Tokens
are encoded once, orjson prints the numbers, and a kernel splices them together a word at a time.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson

from tidemine.common.arrays import Array, Bytes, Codes, Ints, offsets_of
from tidemine.common.compiled import kernel, step
from tidemine.common.threads import in_threads
from tidemine.common.words import HIGH_BITS, ONES, SLACK, first_flagged, load_word, store_word
from tidemine.model.columns import Columns, ListColumn

_CHUNK_TOKENS = 1 << 18  # Small enough for a chunk's text to stay in the cache and reuse its memory.
_COMMA = ord(",")


class TokenList(NamedTuple):
    """Record r has the tokens `codes[starts[r]:ends[r]]`, at least one."""

    tokens: Sequence[bytes]
    codes: Codes
    starts: Ints
    ends: Ints

    @classmethod
    def of(cls, column: ListColumn, encode: Callable[[Any], bytes]) -> "TokenList":
        column = column.trimmed()
        tokens, codes, offsets = list(map(encode, column.values)), column.codes, column.offsets
        if len(empty := np.flatnonzero(offsets[1:] == offsets[:-1])):
            codes = np.insert(codes, offsets[empty], len(tokens))
            tokens, offsets = [*tokens, b""], offsets_of(np.maximum(np.diff(offsets), 1))
        return cls(tokens, codes, offsets[:-1], offsets[1:])


def by_kind(columns: Columns) -> tuple[dict[str, ListColumn], dict[str, Array]]:
    """The lists, and the numbers."""
    lists = {name: column for name, column in columns.items() if isinstance(column, ListColumn)}
    return lists, {name: column for name, column in columns.items() if not isinstance(column, ListColumn)}


class Records(NamedTuple):
    """A table to be written as text, a record for each row."""

    lists: Sequence[TokenList]
    numbers: Sequence[Array]
    texts: Sequence[bytes]
    """What comes before each list and each number, and what ends the record."""
    separator: bytes


class Chunk(NamedTuple):
    """The text of some consecutive records."""

    text: Bytes
    ends: Ints
    """Where each record ends in `text`."""


class _Pool(NamedTuple):
    """All fixed texts and tokens in one buffer, for the kernel to copy from."""

    text: Bytes
    starts: Ints
    """The fixed texts, then each list's tokens with the separator after them."""
    firsts: Ints
    """Each list's first token."""
    separator: int


class _Numbers(NamedTuple):
    """A chunk's numbers as text, one column after another."""

    text: Bytes
    cursors: Ints
    """Where each column's next number starts. A comma ends it."""


@step
def _put(pool: _Pool, token: int, out: Bytes, position: int) -> int:
    start = pool.starts[np.uint64(token)]
    length = pool.starts[np.uint64(token + 1)] - start
    store_word(out, position, load_word(pool.text, start))
    store_word(out, position + 8, load_word(pool.text, start + 8))
    done = 16
    while done < length:
        store_word(out, position + done, load_word(pool.text, start + done))
        done += 8
    return int(position + length)


@step
def _put_number(numbers: _Numbers, column: int, out: Bytes, position: int) -> int:
    cursor, length = numbers.cursors[column], 8
    while length == 8:
        word = load_word(numbers.text, cursor)
        store_word(out, position, word)
        unlike = word ^ (ONES * np.uint64(_COMMA))
        length = first_flagged((unlike - ONES) & ~unlike & HIGH_BITS)
        cursor += length
        position += length
    numbers.cursors[column] = cursor + 1
    return position


@kernel
def _splice(pool: _Pool, codes: Codes, spans: Ints, numbers: _Numbers, out: Bytes, ends: Ints) -> None:
    lists, columns = len(pool.firsts), len(numbers.cursors)
    position = 0
    for record in range(len(ends)):
        for part in range(lists):
            position = _put(pool, part, out, position)
            first = pool.firsts[part]
            for index in range(spans[part, 0, record], spans[part, 1, record]):
                position = _put(pool, first + codes[np.uint64(index)], out, position)
            position -= pool.separator
        for column in range(columns):
            position = _put_number(numbers, column, out, _put(pool, lists + column, out, position))
        ends[record] = position = _put(pool, lists + columns, out, position)


def chunks_of(records: Records, threads: int | None = None) -> Iterator[Chunk]:
    """The records' text, in order."""
    count = len(records.numbers[0])
    if not count:
        return iter(())
    pool = _pool_of(records)
    tokens = sum(len(part.codes) for part in records.lists) + count * len(records.texts)
    size = max(count * _CHUNK_TOKENS // tokens, 1)
    rows = [slice(start, start + size) for start in range(0, count, size)]
    lengths = np.diff(pool.starts)
    return in_threads(lambda rows: _chunk(records, rows, pool, lengths), rows, threads)


def _pool_of(records: Records) -> _Pool:
    tokens = [*records.texts, *(token + records.separator for part in records.lists for token in part.tokens)]
    firsts = offsets_of(np.array([len(part.tokens) for part in records.lists]))[:-1] + len(records.texts)
    starts = offsets_of(np.fromiter(map(len, tokens), np.int64, len(tokens)))
    return _Pool(
        np.frombuffer(b"".join(tokens) + bytes(SLACK), np.uint8), starts, firsts, len(records.separator)
    )


def _chunk(records: Records, rows: slice, pool: _Pool, lengths: Ints) -> Chunk:
    printed = [
        orjson.dumps(column[rows], option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] for column in records.numbers
    ]
    cursors = offsets_of(np.array(list(map(len, printed))) + 1)[:-1]
    numbers = _Numbers(np.frombuffer(b",".join([*printed, bytes(SLACK)]), np.uint8), cursors)
    count = len(records.numbers[0][rows])
    room = len(numbers.text) + count * sum(map(len, records.texts)) + SLACK
    spans = np.empty((len(records.lists), 2, count), np.int64)
    codes, used, longest = [], 0, int(lengths.max())
    for index, part in enumerate(records.lists):
        starts, ends = part.starts[rows], part.ends[rows]
        np.add(starts, used - starts[0], out=spans[index, 0])
        np.add(ends, used - starts[0], out=spans[index, 1])
        codes.append(part.codes[starts[0] : ends[-1]])
        used += len(codes[-1])
        # Memory that is never touched costs nothing, so a loose bound saves a pass.
        room += (
            len(codes[-1]) * longest if longest <= 64 else int(lengths[pool.firsts[index] :][codes[-1]].sum())
        )
    chunk = Chunk(np.empty(room, np.uint8), np.empty(count, np.int64))
    _splice(pool, np.concatenate(codes, dtype=np.int32), spans, numbers, *chunk)
    return Chunk(chunk.text[: chunk.ends[-1]], chunk.ends)
