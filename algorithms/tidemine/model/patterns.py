"""Patterns in no particular order, as constraints, valuing and incremental mining handle them."""

from collections.abc import Callable, Collection, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Bools, Codes, Floats, Ints, offsets_of, select_rows
from tidemine.common.interning import intern
from tidemine.model.rows import without_unused

_WIDER_THAN_ANY_RANGE = 1_000_003


class Itemsets(NamedTuple):
    """Itemset s has the items that `codes[offsets[s]:offsets[s + 1]]` index."""

    items: list[str]
    offsets: Ints
    codes: Codes

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    def where(self, chosen: Array | slice) -> "Itemsets":
        offsets, lines = select_rows(self.offsets, chosen)
        return Itemsets(self.items, offsets, self.codes[lines])

    def trimmed(self) -> "Itemsets":
        """Without the names that no itemset holds."""
        items, codes = without_unused(self.items, self.codes)
        return Itemsets(items, self.offsets, codes)

    def hold_only(self, allowed: Container[str]) -> Bools:
        only: Bools = self._count(allowed) == self.lengths
        return only

    def hold_all(self, required: Collection[str]) -> Bools:
        every: Bools = self._count(required) == len(required)
        return every

    def share_no_value(self, values: Mapping[str, Collection[Hashable]]) -> Bools:
        """Which itemsets have no two items with a value in common."""
        offsets, codes = coded_values(self.items, values)
        ends, elements = select_rows(offsets, self.codes)
        owners = np.repeat(np.arange(len(self.lengths)), np.diff(ends[self.offsets]))
        met = np.sort(owners << 32 | codes[elements])
        apart: Bools = np.bincount(met[1:][met[1:] == met[:-1]] >> 32, minlength=len(self.lengths)) == 0
        return apart

    def hashes(
        self, quantities: Ints | None = None, of_items: Callable[[list[str]], Ints] | None = None
    ) -> Ints:
        """64 bits for each itemset, whatever its codes: the sum of its items' hashes.

        `quantities`, a (low, high) row beside each code, makes the ranges count too. The hashes hold
        for this process only, unless `of_items` gives lasting ones.
        """
        own = self.trimmed() if len(self.items) > len(self.codes) else self
        hashes = (of_items or item_hashes)(own.items)[own.codes]
        if quantities is not None:
            # An odd factor loses no bits.
            hashes *= 2 * (quantities[:, 0] * _WIDER_THAN_ANY_RANGE + quantities[:, 1]) + 1
        return self._add_up(hashes)

    def _count(self, names: Container[str]) -> Ints:
        return self._add_up(np.fromiter(map(names.__contains__, self.items), np.bool_)[self.codes])

    def _add_up(self, elements: Array) -> Ints:
        return np.diff(offsets_of(elements)[self.offsets])


@dataclass(frozen=True, eq=False)
class Patterns:
    """Itemsets with what they add up to in a window. A `Scale` turns the sums into values."""

    itemsets: Itemsets
    sums: Floats
    counts: Ints

    def __len__(self) -> int:
        return len(self.sums)

    def where(self, chosen: Bools) -> "Patterns":
        if chosen.all():
            return self
        return Patterns(self.itemsets.where(chosen), self.sums[chosen], self.counts[chosen])


def places_in(items: list[str], wanted: list[str]) -> Codes:
    """The place of each wanted name among the items, or -1."""
    if items is wanted or items == wanted:
        return np.arange(len(items), dtype=np.int32)
    place_of = {item: place for place, item in enumerate(items)}
    return np.array([place_of.get(item, -1) for item in wanted], np.int32)


def coded_values(items: list[str], values: Mapping[str, Collection[Hashable]]) -> tuple[Ints, Codes]:
    """Each item's values, numbered from 0: the offsets of the items' lists, and the numbers."""
    own = [values.get(item, ()) for item in items]
    return offsets_of(np.fromiter(map(len, own), np.int64)), intern(list(chain.from_iterable(own)))[1]


def item_hashes(items: list[str]) -> Ints:
    return np.fromiter(map(hash, items), np.int64, len(items))


def joined(parts: Sequence[Itemsets]) -> Itemsets:
    """The itemsets of all parts, end to end, over all their items in code point order."""
    items = sorted({item for part in parts for item in part.items})
    code_of = {item: code for code, item in enumerate(items)}
    codes = [np.array([code_of[item] for item in part.items], np.int32).take(part.codes) for part in parts]
    return Itemsets(
        items, offsets_of(np.concatenate([part.lengths for part in parts])), np.concatenate(codes)
    )
