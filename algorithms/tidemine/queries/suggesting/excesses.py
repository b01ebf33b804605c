"""What a basket's items say about each of their partners.

The excess of a towards b is (observed - expected) / (a's own weight + 5): how much likelier b is beside a
than in any basket of that size. It is negative where the two avoid each other, and the 5 keeps a rare item
from saying much.
"""

from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Codes, Floats
from tidemine.common.compiled import brief_kernel, step
from tidemine.constraints.links import SIGNIFICANCE
from tidemine.constraints.pair_counts import CLASSES, is_linked
from tidemine.queries.suggesting.counts import DAMPING, Partners, Sums

_PRIOR_WEIGHT = 5.0
_REDUNDANCY = 2.0
_SLACK = 1 - 5e-10
"""An affinity is compared at ten digits."""


class Scoring(NamedTuple):
    """How to score and rank the items: the caller's settings, and the window's constants."""

    by_gain: bool
    top_k: int
    min_affinity: float
    fading: float
    """What turns the stored weights into today's."""
    unit: float
    """What turns the stored utilities into money; 0 where lines have none."""
    paired_items: int


class Basket(NamedTuple):
    """The items to suggest for, with what each brings to an excess."""

    items: Codes
    rates: Floats
    """For each item and class, the chance that a transaction of the class holds it."""
    damped_rates: Floats
    """Those, times `DAMPING` and the item's scale."""
    scales: Floats
    """One over each item's weight and the prior's."""
    classes: tuple[np.uint64, np.uint64]
    """The range of those that have transactions. Most windows use few."""


@brief_kernel
def basket_of(sums: Sums, items: Codes, fading: float) -> Basket:
    size, low, high = len(items), CLASSES, 0
    for index in range(CLASSES):
        if sums.class_counts[index]:
            low, high = min(low, index), index + 1
    classes = np.uint64(low), np.uint64(high)
    basket = Basket(items, np.zeros((size, CLASSES)), np.zeros((size, CLASSES)), np.zeros(size), classes)
    for place, item in enumerate(items):
        weight = _PRIOR_WEIGHT / fading
        for index in range(CLASSES):
            weight += DAMPING[index] * sums.of_items[item, index]
        basket.scales[place] = 1 / weight
        for index in range(CLASSES):
            if sums.class_counts[index] and sums.paired_counts[item]:
                basket.rates[place, index] = sums.of_items[item, index] / sums.of_transactions[index]
                basket.damped_rates[place, index] = basket.rates[place, index] * DAMPING[index] / weight
    return basket


@step
def expected_with(rates: Floats, place: int, sums: Sums, item: int, basket: Basket) -> float:
    total = 0.0
    for index in range(*basket.classes):
        total += rates[np.uint64(place), index] * sums.of_items[np.uint32(item), index]
    return total


@step
def _entries_of(partners: Partners, item: int) -> range:
    """Unsigned, which spares each use a check for negative indices."""
    return range(np.uint64(partners.spans[item, 0]), np.uint64(partners.spans[item, 1]))


@step
def _excess(basket: Basket, place: int, sums: Sums, partners: Partners, entry: int) -> float:
    expected = expected_with(basket.damped_rates, place, sums, partners.codes[entry], basket)
    return float(partners.observed[entry, 1] * basket.scales[place] - expected)


@brief_kernel
def discounts_of(basket: Basket, sums: Sums, partners: Partners, marks: Codes) -> Floats:
    """What each item's excesses count for: less, the more the basket's other items point to it.

    `marks` has each basket item's place, from 1, and 0 for other items.
    """
    discounts = np.zeros(len(basket.items))
    for place, item in enumerate(basket.items):
        for entry in _entries_of(partners, item):
            other = marks[np.uint32(partners.codes[entry])]
            if other:
                discounts[other - 1] += max(_excess(basket, place, sums, partners, entry), 0.0)
    for place in range(len(discounts)):
        discounts[place] = 1 / (1 + _REDUNDANCY * discounts[place])
    return discounts


@brief_kernel
def links_of(
    basket: Basket, sums: Sums, partners: Partners, scoring: Scoring, marks: Codes, highest: int
) -> Floats:
    """The basket's links to the items marked `highest` or lower.

    Each row has the other item, the place in the basket, and the excess.
    """
    paired_items, fading = scoring.paired_items, scoring.fading
    least_evidence = np.log(max(paired_items * (paired_items - 1) / 2, 1.0) / SIGNIFICANCE) / fading
    # The evidence is at most observed × ln(weight / observed). This nears from below where that is enough.
    weight, least = sums.of_transactions.sum(), 1e-3 / fading
    for _ in range(4):
        least = least_evidence / max(np.log(weight / least), 1.0)
    most = 0
    for item in basket.items:
        most += partners.spans[item, 1] - partners.spans[item, 0]
    links, size = np.empty((most, 3)), 0  # Only the pages in use are touched.
    for place, item in enumerate(basket.items):
        for entry in _entries_of(partners, item):
            observed, other = partners.observed[entry, 0], partners.codes[entry]
            if (
                marks[np.uint32(other)] <= highest
                and observed >= least
                and is_linked(
                    observed,
                    expected_with(basket.rates, place, sums, other, basket),
                    scoring.min_affinity * _SLACK,
                    least_evidence,
                )
            ):
                links[size, 0], links[size, 1] = other, place
                links[size, 2], size = _excess(basket, place, sums, partners, entry), size + 1
    return links[:size]


@brief_kernel
def add_excesses(
    basket: Basket,
    sums: Sums,
    partners: Partners,
    discounts: Floats,
    tallies: Floats,
    marks: Codes,
    highest: int,
) -> None:
    """For each partner marked `highest` or lower: the excesses' observed part, and the strongest one."""
    for place, item in enumerate(basket.items):
        for entry in _entries_of(partners, item):
            other = np.uint32(partners.codes[entry])
            if marks[other] <= highest:
                confidence = partners.observed[entry, 1] * basket.scales[place]
                tallies[other, 0] += discounts[place] * confidence
                tallies[other, 1] = max(tallies[other, 1], _excess(basket, place, sums, partners, entry))
