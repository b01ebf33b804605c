"""Cells that hold a whole basket: `fig | oat`, `['fig', 'oat']` or `{fig,oat}`."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from tidemine.common.arrays import offsets_of, select_rows
from tidemine.common.interning import intern
from tidemine.errors import Message, option
from tidemine.files.tables.table import Column

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_BARE = r"""[^\s,'"\[\]{}:][^,\[\]{}]*+"""
_ENTRY = re.compile(f"{_QUOTED}|{_BARE}")
_LIST = re.compile(rf"[\[{{](?:[\s,]*+(?:{_QUOTED}|{_BARE}))*+[\s,]*+[\]}}]")
_SEPARATORS = (",", ";", "|", "+", "/", "\n", " ")


def are_lists(cells: Iterable[str]) -> bool:
    """Whether all filled cells are in brackets, as Python, JSON and R write lists. `[A]` is a name."""
    filled = list(filter(None, cells))
    return all(map(_LIST.fullmatch, filled)) and any(re.search("[,'\"]|^..$", cell) for cell in filled)


def _entries(cell: str) -> list[str]:
    entries = _ENTRY.findall(cell, 1, len(cell) - 1) if _LIST.fullmatch(cell) else [cell]
    return list(map(_unquoted, entries))


def _unquoted(entry: str) -> str:
    if not entry.startswith(("'", '"')):
        return entry
    try:
        text = ast.literal_eval(entry.replace("\\/", "/")) if "\\" in entry else entry[1:-1]
        return str(text).encode("utf-16", "surrogatepass").decode("utf-16")  # JSON escapes emoji in halves.
    except (SyntaxError, ValueError):
        return entry[1:-1]


def as_lists(column: Column, separator: str | None) -> Column:
    """The column with `offsets`, if its cells are lists or a separator parts them. Otherwise as it is."""
    if column.offsets is not None or not (separator or isinstance(column.cells, list)):
        return column
    if not separator and not are_lists(str(cell).strip() for cell in column.cells[:50]):
        return column
    column = column.texts()
    is_bracketed = are_lists(column.cells[:50])
    parts = [_entries(cell) if is_bracketed else cell.split(separator) for cell in column.cells]
    parts = [list(filter(None, map(str.strip, own))) for own in parts]
    cells, codes = intern(list(chain.from_iterable(parts)))
    offsets, entries = select_rows(offsets_of(np.array(list(map(len, parts)), np.int64)), column.codes)
    return Column(column.name, cells, codes[entries], offsets)


def separator_advice(cells: Sequence[str], *, each_is_a_transaction: bool) -> str | None:
    """What to say if these cells, the first of a column of items, look like whole baskets."""
    for separator in _SEPARATORS:
        parted = [[part.strip() for part in cell.split(separator)] for cell in dict.fromkeys(cells)]
        if sum(separator in cell for cell in cells) < 0.25 * len(cells) or len(parted) < 2:
            continue
        places: dict[str, list[int]] = defaultdict(list)
        for parts in parted:
            for place, part in enumerate(parts):
                places[part].append(place)
        # The items of baskets turn up at any place. The words of a name, or a path's steps, keep theirs.
        move = 2 * sum(len(set(own)) > 1 for own in places.values()) >= len(places)
        recur = any(len(own) > 1 for own in places.values()) and len(set(map(len, parted))) > 1
        is_strong = separator in ",;|"
        if (move and is_strong) or (each_is_a_transaction and (move or (recur and is_strong))):
            example = next(cell for cell in cells if separator in cell)[:60]
            return Message.of(
                "cells like {} seem to hold whole baskets: use {}, or {} if each is one item",
                repr(example),
                option("item_separator", separator),
                option("item_separator", ""),
            )
    return None
