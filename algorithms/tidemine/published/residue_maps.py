"""SUM: a residue map for each item, reinduction counters, and the master map that is mined.

A residue is what a pattern lacks to reach the threshold. The paper's text leaves open when a
pattern stops growing; here it stops when the items after it cannot make up its residue.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from tidemine.constraints.length import Length
from tidemine.constraints.reinduction import Reinduction
from tidemine.published.structure import Candidate, Line
from tidemine.published.utility_lists import UtilityList, join, remaining_utilities, remaining_utility_bound
from tidemine.settings import Query


@dataclass
class ResidueMap:
    """One item's utility in each transaction, their total, its TWU, and its last transaction."""

    utilities: UtilityList = field(default_factory=dict)
    total: float = 0
    weighted_utility: float = 0
    last_tid: int = 0


class MasterMap:
    """SUM's structure: the residue maps of all items."""

    lacks: ClassVar[tuple[str, ...]] = ("decay", "window_batches", "batch_seconds")

    def __init__(self) -> None:
        self.maps: dict[str, ResidueMap] = defaultdict(ResidueMap)
        self.transactions = 0
        self.batch = 0
        self.rise: float = 0
        """How far the threshold has risen: by the least total utility, at each new batch."""

    def add(self, batch: int, lines: list[Line]) -> None:
        if batch != self.batch:
            self.batch = batch
            self.rise += min((held.total for held in self.maps.values() if held.total > 0), default=0)
        self.transactions += 1
        transaction_utility = sum(max(line.value, 0) for line in lines)
        for line in lines:
            held = self.maps[line.item]
            held.utilities[self.transactions] = line.value
            held.total += line.value
            held.weighted_utility += transaction_utility
            held.last_tid = self.transactions

    def counter(self, item: str, reinduction: int) -> int:
        """Set to `reinduction` by a transaction that holds the item, and lowered by each that does not."""
        return reinduction - (self.transactions - self.maps[item].last_tid)

    def search(self, threshold: float, weights: Mapping[int, float], query: Query) -> Iterator[Candidate]:
        master = [
            item
            for item in sorted(self.maps, key=lambda item: self.maps[item].total)
            if self.counter(item, query.constraint(Reinduction).reinduction) > 0
            and self.maps[item].weighted_utility >= threshold
        ]
        lists = [self.maps[item].utilities for item in master]
        remaining = remaining_utilities(lists)
        stack: list[tuple[tuple[str, ...], UtilityList, int, list[int]]] = []
        places = list(range(len(master)))
        stack += [((master[place],), lists[place], place, places) for place in places]
        while stack:
            items, utilities, last, siblings = stack.pop()
            yield Candidate(items, sum(utilities.values()), len(utilities))
            if (
                len(items) != query.constraint(Length).max_length
                and remaining_utility_bound(utilities, remaining[last]) >= threshold
            ):
                joined = {place: join(utilities, lists[place]) for place in siblings if place > last}
                places = [place for place in joined if joined[place]]
                stack += [((*items, master[place]), joined[place], place, places) for place in places]
