"""What a search is given: the rows, how a pattern's sum is made, and which patterns count."""

from bisect import bisect_left
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Bools, Codes, Floats, offsets_of
from tidemine.model.patterns import Itemsets, Patterns
from tidemine.model.scale import Scale
from tidemine.search.patterns import FoundPatterns


class Lists(NamedTuple):
    """List i is `codes[offsets[i]:offsets[i + 1]]`."""

    offsets: Array
    codes: Array


@dataclass(frozen=True, eq=False)
class Problem:
    """Row r has the lines `offsets[r]:offsets[r + 1]`, each a column and a value.

    A column is an item, or for `ihuqi` an item at one quantity. Columns are numbered in the order in
    which results list them. A pattern's codes are `column * spans + further columns in its range`.
    """

    offsets: Codes
    columns: Codes
    values: Floats
    bases: Floats
    """What the empty pattern has in each row: 0 for utilities, and the row's weight for support."""
    items: list[str]
    item_of: Codes
    scale: Scale
    multiplies: bool = False
    """A row's values multiply, as probabilities do, where utilities add."""
    quantity_of: Codes | None = None
    qrc: int = 1
    narrowest: bool = False
    """Drop a pattern if another that passes has its ranges inside this one's."""
    required: tuple[int, ...] = ()
    min_count: int = 1
    min_length: int = 1
    max_length: int | None = None
    least_sum: float = 0.0
    """Sums below this are rounding errors, left where weighted gains and losses cancel."""
    filters: tuple[Callable[[FoundPatterns], Bools], ...] = ()
    """Each says which of some found patterns to keep, before they are ranked. Any thread may call it."""
    neighbours: Lists | None = None
    """For each item, the only items that may be in a pattern with it. Each pair is listed both ways."""
    groups: Lists | None = None
    """For each item, its groups, numbered from 0. No two items of a pattern are in one group."""
    closed: bool = False
    """Keep a pattern only if no other item is in all its rows."""
    barred: Bools | None = None
    """The items that no pattern may hold. They still count against a pattern being closed."""
    longest_row: int | None = None
    """Stated only if the rows are elsewhere, as in a joint search."""
    whole_rows: Lists | None = None
    """The rows' items with the barred ones, which `preparing` sets aside for closures."""

    def __post_init__(self) -> None:
        for lists in (self.neighbours, self.groups):  # The kernels would read past them.
            if lists and len(lists.offsets) != len(self.items) + 1:
                raise ValueError("neighbours and groups need one list for each item")

    def code_of(self, item: str) -> int:
        """An item's place in `items`, or -1, which no line has."""
        code = bisect_left(self.items, item)
        return code if self.items[code : code + 1] == [item] else -1

    def filtered(self, keeps: Callable[[Patterns], Bools]) -> "Problem":
        """The same problem with one more filter, which sees the patterns' items by name."""

        def keeps_found(found: FoundPatterns) -> Bools:
            itemsets = Itemsets(self.items, found.offsets, self.item_of[found.codes // self.spans])
            return keeps(Patterns(itemsets, found.sums, found.counts))

        return replace(self, filters=(*self.filters, keeps_found))

    def with_only(self, names: Container[str]) -> "Problem":
        """The same problem without the lines of other items. Codes stay as they are."""
        stays = np.fromiter(map(names.__contains__, self.items), np.bool_, len(self.items))
        return self if stays.all() else self.with_lines(stays[self.item_of][self.columns])

    def with_lines(self, chosen: Bools) -> "Problem":
        offsets = offsets_of(chosen)[self.offsets].astype(np.int32)
        return replace(self, offsets=offsets, columns=self.columns[chosen], values=self.values[chosen])

    @cached_property
    def spans(self) -> int:
        """The most columns that one range can span."""
        return 1 if self.qrc == 1 else min(self.qrc, int(np.bincount(self.item_of, minlength=1).max()) or 1)

    @cached_property
    def longest(self) -> int:
        """The most items that a pattern can have."""
        longest = self.longest_row or int((self.offsets[1:] - self.offsets[:-1]).max(initial=1))
        return max(1, min(longest, self.max_length or longest))

    @property
    def is_limited(self) -> bool:
        """Each further item costs something: it lowers the average, or nears `max_length`."""
        return not self.multiplies and (self.scale.averages or self.max_length is not None)

    @property
    def projected_bytes(self) -> int:
        """About the size of the first projection, which is the largest."""
        return 24 * len(self.columns) + 128 * (len(self.bases) + len(self.item_of))

    @cached_property
    def certain(self) -> bool:
        return self.multiplies and bool(self.values.min(initial=1.0) == 1)
