"""Results as the JSON that messages carry, and what has changed since earlier ones.

Many results are rendered and compared in one pass, since for a small one the calls cost more than the work.
A list is held as JSON Lines, which can be counted, cut and filtered without parsing it.
"""

from collections.abc import Mapping, Sequence
from hashlib import blake2b
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import orjson

from tidemine.common.arrays import Bools, Ints, offsets_of
from tidemine.model.columns import Columns, ListColumn, concatenated
from tidemine.model.patterns import Itemsets
from tidemine.output.json import header_fields, json_lines
from tidemine.result import Result

HASH_BYTES = 8
_ODD = np.int64(0x2545F4914F6CDD1D)


class Listed(NamedTuple):
    """Patterns as JSON Lines, and a hash of each one's items and ranges that is the same in any process."""

    lines: bytes = b""
    hashes: bytes = b""


class Rendered(NamedTuple):
    """A result with its lists as JSON Lines, ready to be cut into parts."""

    fields: dict[str, Any]
    patterns: Listed
    rules: bytes | None
    items: list[str]
    """Those of its patterns, if there are labels."""
    labels: Mapping[str, str]


class Changes(NamedTuple):
    entered: bytes
    left: bytes
    """With the values that they had before."""


def render(results: Sequence[Result]) -> list[Rendered]:
    """The results must be those of one query."""
    found = [result for result in results if len(result)]
    rules = [result.rules.columns() for result in results if result.rules]
    lines, hashes, items = b"", b"", None
    if found:
        columns = concatenated([result.columns() for result in found])
        lines, hashes, items = json_lines(columns), _hashes(columns, found).tobytes(), columns["items"]
    bounds = offsets_of(np.fromiter(map(len, results), np.int64))
    rule_counts = np.fromiter((len(result.rules or ()) for result in results), np.int64)
    rule_lines = _cut(json_lines(concatenated(rules)) if rules else b"", offsets_of(rule_counts))
    return [
        Rendered(
            header_fields(result),
            Listed(own_lines, hashes[start * HASH_BYTES : stop * HASH_BYTES]),
            None if result.rules is None else own_rules,
            _used(items, start, stop) if result.labels and isinstance(items, ListColumn) else [],
            result.labels,
        )
        for result, (start, stop), own_lines, own_rules in zip(
            results, pairwise(bounds.tolist()), _cut(lines, bounds), rule_lines, strict=True
        )
    ]


def changes_between(before: Sequence[Listed], now: Sequence[Listed]) -> list[Changes]:
    """For each pair. Patterns are the same if their items and quantity ranges are."""
    (old, old_bounds), (new, new_bounds) = _identities(before), _identities(now)
    entered = _only(now, new_bounds, np.isin(new, old, assume_unique=True, invert=True))
    left = _only(before, old_bounds, np.isin(old, new, assume_unique=True, invert=True))
    return list(map(Changes, entered, left))


def label_lines(rendered: Rendered, left: bytes) -> bytes:
    """The members of a result's `labels`, one on each line."""
    labels, gone = rendered.labels, (orjson.loads(line)["items"] for line in left.splitlines())
    named = {item: labels[item] for item in chain(rendered.items, *gone) if item in labels}
    # One member on each line, with no indent and no comma.
    indented = orjson.dumps(named, option=orjson.OPT_INDENT_2)
    return indented[4:-1].replace(b",\n  ", b"\n")


def _used(items: ListColumn, start: int, stop: int) -> list[str]:
    codes = items.codes[items.offsets[start] : items.offsets[stop]]
    return [items.values[code] for code in np.unique(codes).tolist()]


def _stable_hashes(items: list[str]) -> Ints:
    digests = (blake2b(item.encode(), digest_size=HASH_BYTES).digest() for item in items)
    return np.frombuffer(b"".join(digests), "<i8")


def _hashes(columns: Columns, results: Sequence[Result]) -> Ints:
    items = columns["items"]
    assert isinstance(items, ListColumn)
    ranges = [result.quantities for result in results if result.quantities is not None]
    itemsets = Itemsets(items.values, items.offsets, items.codes)
    return itemsets.hashes(np.concatenate(ranges) if ranges else None, _stable_hashes).astype("<i8")


def _identities(lists: Sequence[Listed]) -> tuple[Ints, Ints]:
    """The hashes of all lists, made to differ from one list to the next, and where each list starts."""
    counts = np.fromiter((len(one.hashes) // HASH_BYTES for one in lists), np.int64)
    hashes = np.frombuffer(b"".join(one.hashes for one in lists), "<i8")
    return hashes + np.repeat(np.arange(len(lists)) * _ODD, counts), offsets_of(counts)


def _line_starts(lines: bytes) -> Ints:
    return np.append(0, np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n")) + 1)


def _cut(lines: bytes, bounds: Ints) -> list[bytes]:
    if len(bounds) == 2:
        return [lines]
    return [lines[start:stop] for start, stop in pairwise(_line_starts(lines)[bounds].tolist())]


def _only(lists: Sequence[Listed], bounds: Ints, chosen: Bools) -> list[bytes]:
    if chosen.all():
        return [one.lines for one in lists]
    lines = b"".join(one.lines for one in lists)
    kept = np.frombuffer(lines, np.uint8)[np.repeat(chosen, np.diff(_line_starts(lines)))]
    return _cut(kept.tobytes(), offsets_of(chosen)[bounds])
