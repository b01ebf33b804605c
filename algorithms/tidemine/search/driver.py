"""The way into the search. Long rankings are found in rounds, from the top down.

A depth-first search that must hold many patterns fills up with poor ones, and its border then creeps.
So it first finds the best few, guesses from their values where ten times as many end, and searches
from that border. A guess that is too high costs little and is lowered; one that is too low rises as usual.
"""

import math
from fractions import Fraction

import numpy as np

from tidemine.search.control import Control
from tidemine.search.ordering import in_order
from tidemine.search.patterns import FoundPatterns
from tidemine.search.preparing import prepared
from tidemine.search.problem import Problem
from tidemine.search.top_k import NO_LIMIT, Guess, TopK
from tidemine.search.work_stealing import Outcome, fill

_FEW = 2000
_GROWTH = 10
_LEAST_DROP = 1e-4


def find_patterns(problem: Problem, threshold: Fraction, limit: int | None, control: Control) -> Outcome:
    """The first `limit` patterns, in order, of those whose value is positive and reaches `threshold`."""
    problem = prepared(problem)
    # The parts of a search must all start from one border, or they would not agree on the branches.
    if limit is None or not _FEW < limit < NO_LIMIT or control.part != (0, 1):
        return fill(TopK(problem, control, threshold, limit or NO_LIMIT))
    if threshold:
        top_k = TopK(problem, control, threshold, limit)
        outcome = fill(top_k, until_full=True)
        if outcome.finished or control.is_over():
            return outcome
        del top_k, outcome
    return _descend(problem, threshold, limit, control)


def find_fewer_than(
    problem: Problem, threshold: Fraction, most: int, control: Control
) -> FoundPatterns | None:
    """All the patterns that reach `threshold`, or None as soon as there are `most` or a budget runs out."""
    top_k = TopK(prepared(problem), control, threshold, most)
    patterns, finished = fill(top_k, until_full=True)
    return patterns if finished and not top_k.is_full else None


def _descend(problem: Problem, threshold: Fraction, limit: int, control: Control) -> Outcome:
    """Search in rounds, each for about `_GROWTH` times as many patterns as the last."""
    wanted, guess, drop = _FEW // 2, Guess(threshold), 0.0
    known: FoundPatterns | None = None
    while True:
        outcome = fill(TopK(problem, control, threshold, wanted, guess))
        if not outcome.finished:
            return outcome._replace(patterns=_joined(problem, known, outcome.patterns, limit))
        known = _certain(problem, outcome.patterns, guess)
        if len(known.sums) == limit or (len(known.sums) < wanted and guess == Guess(threshold)):
            return outcome
        if control.is_over():
            return outcome._replace(finished=False)
        values = problem.scale.values(known.sums, known.lengths)
        if len(values) == wanted:
            wanted, drop = limit if 2 * _GROWTH * wanted > limit else _GROWTH * wanted, 0.0
            guess = Guess(problem.scale.value(known.sums[-1], int(known.lengths[-1])), int(known.lengths[-1]))
        # Extrapolate value against rank as a power law. If the values are all tied, allow longer ties.
        slope = math.log(values[len(values) // 4] / values[-1]) / math.log(4)
        if not slope and guess.length < problem.longest:
            guess = guess._replace(length=guess.length + 1 + guess.length // 4)
        else:
            drop = max(1.1 * slope * math.log(wanted / len(values)), 2 * drop, _LEAST_DROP)
            guess = Guess(max(threshold, Fraction(float(guess.value) * math.exp(-drop) * (drop < 20))))


def _certain(problem: Problem, patterns: FoundPatterns, guess: Guess) -> FoundPatterns:
    """Without the odd pattern that rounding let past the guess, since its equals may be missing."""
    values = problem.scale.values(patterns.sums, patterns.lengths)
    return patterns.where((values > problem.scale.reported(guess.value)) | (patterns.lengths <= guess.length))


def _joined(
    problem: Problem, known: FoundPatterns | None, partial: FoundPatterns, limit: int
) -> FoundPatterns:
    """The last whole round, and then what the round that was cut found below it."""
    if known is None:
        return partial
    least = np.min(problem.scale.values(known.sums, known.lengths))
    below = partial.where(problem.scale.values(partial.sums, partial.lengths) < least)
    return in_order([known, below], problem.scale, limit, problem.item_of, problem.spans)
