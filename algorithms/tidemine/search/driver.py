"""The way into the search. Long rankings are found in rounds, from the top down.

A depth-first search that must hold many patterns fills up with poor ones, and its bar then creeps.
So it first finds the best few, guesses from their values where ten times as many end, and searches
from that bar. A guess that is too high costs little and is lowered; one that is too low rises as usual.
"""

import math
from fractions import Fraction

import numpy as np

from tidemine.search.control import Control
from tidemine.search.ordering import in_order
from tidemine.search.patterns import FoundPatterns
from tidemine.search.problem import Problem
from tidemine.search.top_k import NO_LIMIT, Guess, TopK
from tidemine.search.work_stealing import Outcome, search

_FEW = 2000
_GROWTH = 10
_LEAST_DROP = 1e-4


def find_patterns(problem: Problem, threshold: Fraction, limit: int | None, control: Control) -> Outcome:
    """The first `limit` patterns, in order, of those whose value is positive and reaches `threshold`."""
    # Shares of a search must all start from one bar, or they would not agree on the branches.
    if limit is None or limit <= _FEW or control.part != (0, 1):
        return search(TopK(problem, threshold, limit or NO_LIMIT), control)
    if threshold:
        board = TopK(problem, threshold, limit)
        outcome = search(board, control, until_full=True)
        if outcome.finished or control.is_over():
            return outcome
        del board, outcome
    return _descend(problem, threshold, limit, control)


def find_fewer_than(
    problem: Problem, threshold: Fraction, most: int, control: Control
) -> FoundPatterns | None:
    """All the patterns that reach `threshold`, or None as soon as there are `most` or a budget runs out."""
    board = TopK(problem, threshold, most)
    finds, finished = search(board, control, until_full=True)
    return finds if finished and not board.is_full else None


def _descend(problem: Problem, threshold: Fraction, limit: int, control: Control) -> Outcome:
    wanted, guess, drop = _FEW // 2, Guess(threshold), 0.0
    known: FoundPatterns | None = None
    while True:
        outcome = search(TopK(problem, threshold, wanted, guess), control)
        if not outcome.finished:
            return outcome._replace(finds=_joined(problem, known, outcome.finds, limit))
        known = _certain(problem, outcome.finds, guess)
        if len(known.sums) == limit or (len(known.sums) < wanted and guess == Guess(threshold)):
            return outcome
        if control.is_over():
            return outcome._replace(finished=False)
        values = problem.scale.values(known.sums, known.lengths)
        if len(values) == wanted:
            wanted, drop = limit if 2 * _GROWTH * wanted > limit else _GROWTH * wanted, 0.0
            guess = Guess(problem.scale.value(known.sums[-1], int(known.lengths[-1])), int(known.lengths[-1]))
        # Were the last three quarters all ties, longer ties are next. Otherwise the values' slope goes on.
        slope = math.log(values[len(values) // 4] / values[-1]) / math.log(4)
        if not slope and guess.length < problem.longest:
            guess = guess._replace(length=guess.length + 1 + guess.length // 4)
        else:
            drop = max(1.1 * slope * math.log(wanted / len(values)), 2 * drop, _LEAST_DROP)
            guess = Guess(max(threshold, Fraction(float(guess.value) * math.exp(-drop) * (drop < 20))))


def _certain(problem: Problem, finds: FoundPatterns, guess: Guess) -> FoundPatterns:
    """Without the odd pattern that rounding let past the guess, since its equals may be missing."""
    values = problem.scale.values(finds.sums, finds.lengths)
    return finds.where((values > problem.scale.reported(guess.value)) | (finds.lengths <= guess.length))


def _joined(
    problem: Problem, known: FoundPatterns | None, partial: FoundPatterns, limit: int
) -> FoundPatterns:
    """The last whole round, and then what the round that was cut found below it."""
    if known is None:
        return partial
    least = np.min(problem.scale.values(known.sums, known.lengths))
    below = partial.where(problem.scale.values(partial.sums, partial.lengths) < least)
    return in_order([known, below], problem.scale, limit, problem.item_of, problem.spans)
