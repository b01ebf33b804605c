"""SPMF's text forms. A large file is cut at newlines, and threads scan the parts into shared arrays."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Bytes, Codes, Floats, Ints, offsets_of
from tidemine.common.name_table import no_names
from tidemine.common.threads import in_threads, thread_count
from tidemine.common.words import SLACK
from tidemine.errors import InputError, option
from tidemine.files import scan
from tidemine.files.source import Source
from tidemine.limits import MAX_NUMBER
from tidemine.model.transactions import Transactions

_LEAST_PART = 1 << 18
_LONGEST_NUMBER = 40
_LABEL = re.compile(rb"@ITEM=([^=\n]+)=([^\r\n]*)")


class _Form(NamedTuple):
    """One of SPMF's forms: the byte that ends a name, and the `Transactions` column for its numbers."""

    mark: int
    column: str | None
    example: str


_FORMS = {
    "items": _Form(scan.ITEMS, None, "1 3 5"),
    "utilities": _Form(scan.UTILITIES, "amounts", "1 3 5:17:4 8 5, with a utility for each item"),
    "probabilities": _Form(scan.PROBABILITIES, "probabilities", "1(0.5) 3(0.9)"),
    "quantities": _Form(scan.QUANTITIES, "quantities", "1,2 3,5"),
}


class _Part(NamedTuple):
    """Whole lines of the file, followed in `text` by enough slack."""

    text: Bytes
    size: int
    start: int


class _Found(NamedTuple):
    """What the scan of one part gives, beside the lines that it writes into the shared arrays."""

    names: bytes
    """Each followed by a space."""
    distinct: int
    ends: Ints
    places: Ints


def read_spmf(source: Source, form_name: str, threads: int | None) -> Transactions:
    form = _FORMS[form_name]
    parts = list(_parts(source.data, thread_count(threads)))
    counts = np.array([scan.count_rows_and_lines(part.text[: part.size], form.mark) for part in parts])
    first_places, starts = offsets_of(counts[:, 0]) + 1, offsets_of(counts[:, 1])
    codes, numbers = np.empty(starts[-1], np.int32), np.empty(starts[-1] if form.column else 0)

    def scan_part(index: int) -> _Found:
        room = slice(starts[index], starts[index + 1])
        return _scan(source, parts[index], form, counts[index, 0], codes[room], numbers[room])

    found = list(in_threads(scan_part, range(len(parts)), threads))
    items, shared = _merged(source, found)
    firsts = offsets_of(np.array([part.ends[-1] if len(part.ends) else 0 for part in found]))
    first_names = offsets_of(np.array([part.distinct for part in found]))
    for index in range(1, len(found)):
        # Each part has codes of its own, and comments or blank lines leave a gap before it.
        renamed = shared[first_names[index] : first_names[index + 1]]
        scan.move_lines(codes, numbers, starts[index], firsts[index], firsts[index + 1], renamed)
    transactions = Transactions(
        items,
        np.concatenate([[0], *(part.ends + first for part, first in zip(found, firsts, strict=False))]),
        codes[: firsts[-1]],
        labels=_labels(source.data),
        source=source.name,
        places=np.concatenate(
            [part.places + first for part, first in zip(found, first_places, strict=False)]
        ),
        **({form.column: numbers[: firsts[-1]]} if form.column else {}),  # type: ignore[arg-type]
    )
    _check_probabilities(transactions)
    return transactions


def _merged(source: Source, found: list[_Found]) -> tuple[list[str], Codes]:
    """The distinct names of all parts, and each part's names' codes: scan them as one basket."""
    text = b"".join(part.names for part in found)
    codes = np.empty(sum(part.distinct for part in found), np.int32)
    merged = _scan(source, _copied(text, 0), _FORMS["items"], 1, codes, np.empty(0))
    return merged.names.decode().split(" ")[:-1], codes


def _copied(text: bytes, start: int) -> _Part:
    return _Part(np.frombuffer(text + b"\n" * (SLACK + 1), np.uint8), len(text) + 1, start)


def _parts(data: bytes, threads: int) -> Iterator[_Part]:
    """All but the last lines are scanned in place. Those are copied, to end in a newline and slack."""
    tail = data.rfind(b"\n", 0, max(len(data) - SLACK, 0)) + 1
    count = max(min(threads, tail // _LEAST_PART), 1)
    cuts = {data.find(b"\n", tail * index // count) + 1 for index in range(1, count)}
    for start, end in pairwise(sorted({0, *cuts, tail})):
        yield _Part(np.frombuffer(data, np.uint8, offset=start), end - start, start)
    yield _copied(data[tail:], tail)


def _scan(source: Source, part: _Part, form: _Form, rows: int, codes: Codes, numbers: Floats) -> _Found:
    hard = np.empty((len(numbers) + 1, 3), np.int64)
    out = scan.Scanned(np.empty(rows, np.int64), np.empty(rows, np.int64), codes, numbers, hard)
    outcome, room = scan.NAMES_FULL, min(1 << len(codes).bit_length(), 1 << 15)
    while outcome == scan.NAMES_FULL:
        names = no_names(room, part.size)
        hard[0, 0] = 0
        outcome, position, rows = scan.scan(part.text, 0, part.size, form.mark, names, out)
        room *= 8
    if outcome == scan.MALFORMED:
        line = source.line_at(part.start + position)
        raise source.error(
            line, f"expected a transaction like {form.example} (" + option("format") + " names another form)"
        )
    if hard[0, 0]:
        lines, starts, ends = hard[1 : hard[0, 0] + 1].T
        numbers[lines] = _hard_numbers(source, starts + part.start, ends + part.start)
    distinct = int(names.used[0])
    return _Found(
        names.text[: names.starts[distinct]].tobytes(), distinct, out.ends[:rows], out.places[:rows]
    )


def _hard_numbers(source: Source, starts: Ints, ends: Ints) -> Floats:
    """Numbers with many digits or an exponent, which take more to round correctly."""
    texts = list(map(source.data.__getitem__, map(slice, starts.tolist(), ends.tolist())))
    try:
        numbers = np.fromiter(map(float, texts), np.float64, len(texts))
    except ValueError:
        numbers = np.array(list(map(_number_or_nan, texts)))
    for index in np.flatnonzero(~(np.abs(numbers) <= MAX_NUMBER))[:1]:
        text = texts[index][:_LONGEST_NUMBER].decode(errors="replace")
        raise source.error(source.line_at(starts[index]), f"{text!r} is not a number within ±{MAX_NUMBER:g}")
    return numbers


def _number_or_nan(text: bytes) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _check_probabilities(transactions: Transactions) -> None:
    values = transactions.probabilities
    if values is not None and len(values) and not 0 <= values.min() <= values.max() <= 1:
        line = np.flatnonzero((values < 0) | (values > 1))[0]
        row = np.searchsorted(transactions.offsets, line, "right") - 1
        raise InputError(
            f"{transactions.place(int(row))}: a probability is from 0 to 1, not {values[line]:g}"
        )


def _labels(data: bytes) -> dict[str, str]:
    """The names that SPMF's `@ITEM=1=apple` lines give."""
    if not data.startswith(b"@"):
        return {}
    return {item.decode(): label.decode() for item, label in _LABEL.findall(data)}
