"""The chance that a basket holds one more item: its usual chance, plus what the basket's `excesses` say.

The sum of the excesses counts a colour range's evidence once for each colour in the basket, even with their
discounts. The strongest single excess ignores all the rest. The estimate is the mean of the two.
"""

from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Codes, Floats
from tidemine.common.compiled import brief_kernel, step
from tidemine.constraints.pair_counts import CLASSES, size_class
from tidemine.queries.suggesting.counts import Partners, Sums
from tidemine.queries.suggesting.excesses import (
    Basket,
    Scoring,
    add_excesses,
    basket_of,
    discounts_of,
    expected_with,
    links_of,
)

_PLACES = 1e10
_LINKED = -1


class Estimates(NamedTuple):
    """The best items for a basket, and the links that explain them."""

    best: Floats
    """In no order, with any that tie with the last: the score, item, chance, usual chance and gain."""
    links: Floats
    """Theirs: the item, the place in the basket of the one that it is linked to, and the excess."""


@brief_kernel
def estimate(
    sums: Sums, partners: Partners, items: Codes, scoring: Scoring, tallies: Floats, marks: Codes
) -> tuple[Floats, Floats]:
    """The fields of `Estimates`. `tallies` (two for each item) and `marks` are zero before and after."""
    basket = basket_of(sums, items, scoring.fading)
    for place, item in enumerate(items):
        marks[item] = place + 1
    discounts = discounts_of(basket, sums, partners, marks)
    if scoring.by_gain:
        for item in links_of(basket, sums, partners, scoring, marks, 0)[:, 0]:
            marks[int(item)] = _LINKED
    add_excesses(basket, sums, partners, discounts, tallies, marks, _LINKED if scoring.by_gain else 0)
    rates = np.zeros((1, CLASSES))
    for place in range(len(items)):
        for index in range(CLASSES):
            rates[0, index] += discounts[place] * basket.damped_rates[place, index]
    best = _best(sums, basket, rates, scoring, tallies, marks)
    tallies.fill(0.0)
    marks.fill(0)
    for row in range(len(best)):
        marks[int(best[row, 1])] = _LINKED
    links = links_of(basket, sums, partners, scoring, marks, _LINKED)
    for row in range(len(links)):
        links[row, 2] = _rounded(links[row, 2])
    marks.fill(0)
    return best, links


@step
def _nearest_class(sums: Sums, size: int) -> int:
    """Of those that have transactions."""
    own, nearest = size_class(size), 0
    for index in range(CLASSES):
        if sums.class_counts[index] and (
            not sums.class_counts[nearest] or abs(index - own) < abs(nearest - own)
        ):
            nearest = index
    return nearest


@step
def _rounded(value: float) -> float:
    return float(np.rint(value * _PLACES) / _PLACES)


@brief_kernel
def _best(
    sums: Sums, basket: Basket, rates: Floats, scoring: Scoring, tallies: Floats, marks: Codes
) -> Floats:
    """`rates` give the expected part of the excesses' sum."""
    index = _nearest_class(sums, len(basket.items) + 1)
    best, size, full = np.empty((len(marks), 5)), 0, 2 * scoring.top_k + 16
    border, per_weight = 1 / _PLACES, 1 / sums.of_transactions[index]
    for item in range(len(marks)):
        if marks[item] > (_LINKED if scoring.by_gain else 0):
            continue
        most_excess = (tallies[item, 0] + tallies[item, 1]) / 2
        is_below_border = sums.paired[item] * per_weight + most_excess < border - 1 / _PLACES
        if (is_below_border and not scoring.by_gain) or not sums.paired_counts[item]:
            continue
        usual = max(sums.of_items[item, index] * per_weight, 0.0)
        chance = min(max(usual + most_excess - expected_with(rates, 0, sums, item, basket) / 2, 0.0), 1.0)
        worth = sums.utilities[item] / sums.weights[item] * scoring.unit if scoring.unit else 1.0
        gain = _rounded((chance - usual) * worth)
        score = gain if scoring.by_gain else _rounded(chance)
        if score >= border and (worth > 0 or not scoring.by_gain):
            best[size, 0], best[size, 1], best[size, 2] = score, item, _rounded(chance)
            best[size, 3], best[size, 4], size = _rounded(usual), gain, size + 1
            if size == full:
                border, size = _keep_first(best, size, scoring.top_k)
                full = max(full, 2 * size)
    return best[:size]


@brief_kernel
def _keep_first(best: Floats, size: int, top_k: int) -> tuple[float, int]:
    """Move the first `top_k` and their ties to the front. Returns the border score, and how many reach it."""
    border, kept = np.sort(best[:size, 0])[size - top_k], 0
    for row in range(size):
        for column in range(best.shape[1]):
            best[kept, column] = best[row, column]
        kept += best[kept, 0] >= border
    return border, kept
