"""`min_improvement`: a rule must be that much surer than each simpler rule with its consequent.

The simpler antecedents are made by dropping one item at a time. Most rules fail at the first item, so few
have all their parts looked at.
"""

from collections.abc import Callable

import numpy as np

from tidemine.common.arrays import Bools, Floats, Ints, offsets_of
from tidemine.model.patterns import Itemsets
from tidemine.search.control import Control

_LINES_AT_ONCE = 1 << 20
_PLACES = 10


def improving(
    antecedents: Itemsets,
    consequents: Itemsets,
    support: Callable[[Itemsets], Floats],
    total: float,
    least: float,
    control: Control,
) -> Bools | None:
    """Which rules pass, or None if the time ran out. `support` gives itemsets' expected supports."""
    confidences = support(_united(antecedents, consequents)) / support(antecedents)
    passes: Bools = np.round(confidences - support(consequents) / total, _PLACES) >= least
    rules = np.arange(len(passes))
    pending = [(rules, antecedents, 0 * rules)]
    while pending:
        rules, parts, firsts = pending.pop()
        kept = np.flatnonzero(passes[rules] & (parts.lengths > np.maximum(firsts, 1)))
        if len(kept) > 1 and (parts.lengths[kept] ** 2).sum() > _LINES_AT_ONCE:
            pending += [(rules[half], parts.where(half), firsts[half]) for half in np.array_split(kept, 2)]
        elif len(kept):
            if control.is_over():
                return None
            parents, parts, firsts = _without_one(parts.where(kept), firsts[kept])
            rules = rules[kept][parents]
            simpler = support(_united(parts, consequents.where(rules))) / support(parts)
            passes[rules[np.round(confidences[rules] - simpler, _PLACES) < least]] = False
            pending.append((rules, parts, firsts))
    return passes


def _without_one(itemsets: Itemsets, firsts: Ints) -> tuple[Ints, Itemsets, Ints]:
    """Each way to drop an item from the place `firsts` on: whose it is, what is left, and the place."""
    choices = itemsets.lengths - firsts
    parents = np.repeat(np.arange(len(choices)), choices)
    places = np.arange(len(parents)) + (firsts - offsets_of(choices)[:-1])[parents]
    items, offsets, codes = itemsets.where(parents)
    left = Itemsets(items, offsets - np.arange(len(offsets)), np.delete(codes, offsets[:-1] + places))
    return parents, left, places


def _united(first: Itemsets, second: Itemsets) -> Itemsets:
    """Row by row, for itemsets over one list of items that have none in common."""
    codes = np.insert(first.codes, np.repeat(first.offsets[1:], second.lengths), second.codes)
    return Itemsets(first.items, first.offsets + second.offsets, codes)
