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


class Basket(NamedTuple):
    items: Codes
    rates: Floats
    """For each item and class, the chance that a transaction of the class holds it."""
    damped_rates: Floats
    """Those, times `DAMPING` and the item's scale."""
    scales: Floats
    """One over each item's weight and the prior's."""


@brief_kernel
def basket_of(sums: Sums, items: Codes, fading: float) -> Basket:
    size = len(items)
    basket = Basket(items, np.zeros((size, CLASSES)), np.zeros((size, CLASSES)), np.zeros(size))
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
def expected_with(rates: Floats, place: int, sums: Sums, item: int) -> float:
    total = 0.0
    for index in range(CLASSES):
        total += rates[place, index] * sums.of_items[item, index]
    return total


@step
def _excess(basket: Basket, place: int, sums: Sums, partners: Partners, entry: int) -> float:
    expected = expected_with(basket.damped_rates, place, sums, partners.codes[entry])
    return float(partners.observed[entry, 1] * basket.scales[place] - expected)


@brief_kernel
def discounts_of(basket: Basket, sums: Sums, partners: Partners, marks: Codes) -> Floats:
    """What each item's excesses count for: less, the more the basket's other items point to it.

    `marks` has each basket item's place, from 1, and 0 for other items.
    """
    discounts = np.zeros(len(basket.items))
    for place, item in enumerate(basket.items):
        for entry in range(partners.spans[item, 0], partners.spans[item, 1]):
            other = marks[np.uint32(partners.codes[entry])]
            if other:
                discounts[other - 1] += max(_excess(basket, place, sums, partners, entry), 0.0)
    for place in range(len(discounts)):
        discounts[place] = 1 / (1 + _REDUNDANCY * discounts[place])
    return discounts


@brief_kernel
def links_of(
    basket: Basket, sums: Sums, partners: Partners, min_affinity: float, paired_items: int, fading: float
) -> Floats:
    """A row for each link of an item of the basket: the other item, the place in the basket, the excess."""
    least_evidence = np.log(max(paired_items * (paired_items - 1) / 2, 1.0) / SIGNIFICANCE) / fading
    # The evidence is at most observed × ln(weight / observed). This nears from below where that is enough.
    weight, least = sums.of_transactions.sum(), 1e-3 / fading
    for _ in range(4):
        least = least_evidence / max(np.log(weight / least), 1.0)
    links, size = np.zeros((64, 3)), 0
    for place, item in enumerate(basket.items):
        for entry in range(partners.spans[item, 0], partners.spans[item, 1]):
            observed, other = partners.observed[entry, 0], partners.codes[entry]
            if observed >= least and is_linked(
                observed,
                expected_with(basket.rates, place, sums, other),
                min_affinity * _SLACK,
                least_evidence,
            ):
                links = with_room(links, size)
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
        for entry in range(partners.spans[item, 0], partners.spans[item, 1]):
            other = np.uint32(partners.codes[entry])
            if marks[other] <= highest:
                confidence = partners.observed[entry, 1] * basket.scales[place]
                tallies[other, 0] += discounts[place] * confidence
                if confidence > tallies[other, 1]:
                    tallies[other, 1] = max(tallies[other, 1], _excess(basket, place, sums, partners, entry))


@brief_kernel
def with_room(table: Floats, size: int) -> Floats:
    """The table's first `size` rows, and at least one more."""
    if size < len(table):
        return table
    larger = np.zeros((2 * size, table.shape[1]))
    for row in range(size):
        for column in range(table.shape[1]):
            larger[row, column] = table[row, column]
    return larger
