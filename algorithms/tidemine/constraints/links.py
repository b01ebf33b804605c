"""Affinity, which is lift among baskets of like size, and the pairs of items that it links.

Large baskets make everything meet. So transactions are put in classes by their number of items (2-3, 4-7,
8-15 and so on), and a pair is expected as often as chance would bring it together within each class.
A pair is linked if it is observed `min_affinity` times as often, and that is beyond chance by Chernoff's
bound, with Bonferroni's correction for the number of pairs.

All the sums add up over sites, so one window is just the case of a single site.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tidemine.common.arrays import Bools, Codes, Floats, Ints, offsets_of
from tidemine.common.compiled import kernel
from tidemine.constraints.pair_counts import CLASSES, PairCounter, Pairs, PairTest, class_sums_of
from tidemine.model.patterns import Itemsets, places_in
from tidemine.model.scale import significant
from tidemine.model.view import View
from tidemine.search.control import Control
from tidemine.search.problem import Lists

SIGNIFICANCE = 0.05
_SLACK = 1 - 1e-9
"""Lets a pair through the kernel's test if rounding could decide it."""


class ClassSums(NamedTuple):
    """Weights by class of basket size, over the transactions of two or more items."""

    items: list[str]
    of_items: Floats
    """A row for each item: the weights of the transactions that hold it, times its probability there."""
    of_transactions: Floats

    @classmethod
    def of(cls, view: View, control: Control) -> "ClassSums":
        return cls(view.rows.items, *class_sums_of(view))

    @classmethod
    def added(cls, parts: Sequence["ClassSums"]) -> "ClassSums":
        if len(parts) == 1:
            return parts[0]
        items = sorted({item for part in parts for item in part.items})
        of_items = np.zeros((len(items), CLASSES))
        for part in parts:
            of_items[places_in(items, part.items)] += part.of_items
        return cls(items, of_items, np.sum([part.of_transactions for part in parts], axis=0))

    @property
    def rates(self) -> Floats:
        """For each item and class, the chance that a transaction of the class holds it."""
        return self.of_items / np.where(self.of_transactions > 0, self.of_transactions, 1)

    @property
    def least_evidence(self) -> float:
        items = np.count_nonzero(self.of_items.any(axis=1))
        return math.log(max(items * (items - 1) / 2, 1) / SIGNIFICANCE)

    def test(self, min_affinity: float, fraction: float = 1.0) -> PairTest:
        """What a pair must pass in rows that stand for this fraction of the window."""
        evidence = self.least_evidence * _SLACK
        least = _least_observed(float(self.of_transactions.sum()), evidence)
        return PairTest(self.of_items, self.rates, least, min_affinity * _SLACK, evidence, fraction)


@dataclass(frozen=True, eq=False)
class Links:
    """The linked pairs, each once, in the order of their codes in `sums.items`."""

    sums: ClassSums
    pairs: Pairs

    @cached_property
    def affinities(self) -> Floats:
        return significant(self.pairs.observed / self.pairs.expected)

    def neighbours(self, items: list[str]) -> Lists:
        """For each of these items, the places among them of those that it is linked to."""
        places = places_in(items, self.sums.items)
        first, second = places[self.pairs.first], places[self.pairs.second]
        present = (first >= 0) & (second >= 0)
        first, second = first[present], second[present]
        owners, others = np.concatenate([second, first]), np.concatenate([first, second])
        offsets = offsets_of(np.bincount(owners, minlength=len(items)))
        return Lists(offsets, others[np.argsort(owners, kind="stable")])

    def least_affinities(self, itemsets: Itemsets) -> Floats:
        """For each itemset, the least affinity among its pairs: 0 unless it has some, and all are linked."""
        codes = places_in(self.sums.items, itemsets.items)[itemsets.codes]
        starts = offsets_of(np.bincount(self.pairs.first, minlength=len(self.sums.items)))
        return _least_affinities(itemsets.offsets, codes, starts, self.pairs.second, self.affinities)


def find_links(ask: Callable[..., list[Any]], min_affinity: float) -> Links:
    """`ask(function, *arguments)` calls the function at each site, with its view and control first."""
    parts = ask(ClassSums.of)
    sums = ClassSums.added(parts)
    if len(parts) == 1:
        (pairs,) = ask(_candidates, sums, min_affinity)
    else:
        # A linked pair is observed often enough at some site, in proportion to that site's weight.
        pairs = Pairs.union(ask(_candidates, sums, min_affinity))
        pairs = pairs._replace(observed=np.sum(ask(_observed, sums.items, pairs), axis=0))
    return Links(sums, pairs.where(_are_linked(pairs, min_affinity, sums.least_evidence)))


def _candidates(view: View, control: Control, sums: ClassSums, min_affinity: float) -> Pairs:
    own_weight = float(view.row_weights[np.diff(view.rows.offsets) > 1].sum())
    test = sums.test(min_affinity, own_weight / (float(sums.of_transactions.sum()) or 1))
    can_link = sums.of_items.sum(axis=1) >= test.least_observed
    return PairCounter(view, places_in(sums.items, view.rows.items), can_link).passing(test, control)


def _observed(view: View, control: Control, items: list[str], pairs: Pairs) -> Floats:
    wanted = np.zeros(len(items), np.bool_)
    wanted[pairs.first] = wanted[pairs.second] = True
    return PairCounter(view, places_in(items, view.rows.items), wanted).observed(pairs)


def _are_linked(pairs: Pairs, min_affinity: float, least_evidence: float) -> Bools:
    affinities = pairs.observed / pairs.expected
    evidence = pairs.observed * np.log(affinities) - pairs.observed + pairs.expected
    linked: Bools = (significant(affinities) >= min_affinity) & (evidence >= least_evidence)
    return linked


def _least_observed(weight: float, least_evidence: float) -> float:
    """No pair observed less often can be beyond chance.

    Expected is at least observed² / weight, so the evidence is at most observed × ln(weight / observed),
    which rises up to weight / e.
    """
    low, high = 0.0, weight / math.e
    if high < least_evidence:
        return math.inf
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if middle * math.log(weight / middle) < least_evidence else (low, middle)
    return low


@kernel
def _least_affinities(
    offsets: Ints, codes: Codes, starts: Ints, seconds: Codes, affinities: Floats
) -> Floats:
    least = np.zeros(len(offsets) - 1)
    for itemset in range(len(least)):
        stop, lowest = offsets[itemset + 1], np.inf
        for place in range(offsets[itemset], stop - 1):
            first = codes[place]
            low, end = (starts[first], starts[first + 1]) if first >= 0 else (0, 0)
            for later in range(place + 1, stop):
                high = end
                while low < high:
                    middle = (low + high) >> 1
                    low, high = (middle + 1, high) if seconds[middle] < codes[later] else (low, middle)
                lowest = min(lowest, affinities[low] if low < end and seconds[low] == codes[later] else 0.0)
        least[itemset] = lowest if lowest < np.inf else 0.0
    return least
