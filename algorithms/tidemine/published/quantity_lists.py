"""IHUQI: incremental utility lists of items with quantities, the TQCS table, Combine_All and Combine_Min.

A pattern grows by items with one exact quantity. Among a pattern's extensions, those worth between
threshold / qrc and the threshold are merged with their neighbours into ranges. So the ranges found
depend on the order of the search: some are loose, and some that reach the threshold are missed.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import ClassVar, NamedTuple

from tidemine.constraints.length import Length
from tidemine.published.structure import Candidate, Line
from tidemine.published.utility_lists import UtilityList, join, remaining_utilities, remaining_utility_bound
from tidemine.settings import Query


class QItem(NamedTuple):
    """The paper's q-item: an item with a range of quantities, exact if `low` equals `high`."""

    item: str
    low: int
    high: int

    def exact(self) -> list["QItem"]:
        return [QItem(self.item, quantity, quantity) for quantity in range(self.low, self.high + 1)]


Extensions = dict[QItem, UtilityList]
"""The lists of one prefix with each of some q-items, in the order of the search."""


class QuantityLists:
    """IHUQI's structure: a utility list for each exact q-item, and the TQCS table."""

    lacks: ClassVar[tuple[str, ...]] = ("decay", "window_batches")

    def __init__(self) -> None:
        self.lists: Extensions = defaultdict(dict)
        self.transaction_utilities: list[float] = []
        self.tqcs: dict[tuple[QItem, QItem], float] = defaultdict(int)
        """The transaction-weighted utility of each pair of exact q-items."""

    def add(self, batch: int, lines: list[Line]) -> None:
        q_items = [QItem(line.item, line.quantity, line.quantity) for line in lines]
        for q_item, line in zip(q_items, lines, strict=True):
            self.lists[q_item][len(self.transaction_utilities)] = line.value
        self.transaction_utilities.append(sum(max(line.value, 0) for line in lines))
        for pair in combinations(q_items, 2):
            self.tqcs[pair] += self.transaction_utilities[-1]

    def search(self, threshold: float, weights: Mapping[int, float], query: Query) -> Iterator[Candidate]:
        least_utility = threshold / query.qrc
        by_utility = sorted(self.lists.items(), key=lambda entry: (-sum(entry[1].values()), entry[0]))
        singles = self._promising(dict(by_utility), least_utility)
        remaining = dict(zip(singles, remaining_utilities(list(singles.values())), strict=True))
        stack: list[tuple[tuple[QItem, ...], Extensions]] = [((), singles)]
        while stack:
            prefix, exact = stack.pop()
            ranges = _combine(exact, threshold, query)
            order = list(exact)
            for q_item, utilities in (exact | ranges).items():
                pattern = (*prefix, q_item)
                items, lows, highs = zip(*pattern, strict=True)
                ends = tuple(zip(lows, highs, strict=True))
                yield Candidate(items, sum(utilities.values()), len(utilities), ends)
                if len(pattern) != query.constraint(Length).max_length and (
                    q_item in ranges or remaining_utility_bound(utilities, remaining[q_item]) >= threshold
                ):
                    later = order[min(map(order.index, q_item.exact())) + 1 :]
                    partners = [
                        other for other in later if self._pair_utility(q_item, other) >= least_utility
                    ]
                    joined = {other: join(utilities, singles[other]) for other in partners}
                    stack.append((pattern, self._promising(joined, least_utility)))

    def _promising(self, extensions: Extensions, least_utility: float) -> Extensions:
        return {
            q_item: utilities
            for q_item, utilities in extensions.items()
            if sum(self.transaction_utilities[tid] for tid in utilities) >= least_utility
        }

    def _pair_utility(self, q_item: QItem, other: QItem) -> float:
        return sum(self.tqcs.get((min(one, other), max(one, other)), 0) for one in q_item.exact())


def _combine(exact: Extensions, threshold: float, query: Query) -> Extensions:
    """The ranges that reach the threshold, made of neighbouring candidates that do not."""
    candidates = {
        q_item for q_item in exact if threshold / query.qrc <= sum(exact[q_item].values()) < threshold
    }
    ranges: Extensions = {}
    for item, low, _ in sorted(candidates):
        merged = exact[QItem(item, low, low)]
        for high in range(low + 1, low + query.qrc):
            if QItem(item, high, high) not in candidates:
                break
            merged = merged | exact[QItem(item, high, high)]
            if sum(merged.values()) >= threshold:
                ranges[QItem(item, low, high)] = merged
                if query.combine == "min":
                    # The range before this one has the same end if it was only wider.
                    ranges.pop(QItem(item, low - 1, high), None)
                    break
    return ranges
