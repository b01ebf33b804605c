"""High utility itemsets. A pattern's value is its items' utility in the transactions that hold it."""

import math

import numpy as np

from tidemine.errors import InputError
from tidemine.mining.question import Question
from tidemine.model.scale import UNITS, Scale
from tidemine.search.problem import Problem

_EXACT_STEPS = 2**53
"""The search adds doubles, which hold every whole number below this."""


def pose(question: Question) -> Problem:
    rows, weights = question.rows, question.weights
    values, bases = rows.values.astype(np.float64), np.zeros(len(rows))
    if weights is not None:
        values *= np.repeat(weights, np.diff(rows.offsets))
        least_sum = 4e-16 * -values.min(initial=0.0)
        return question.problem(values, bases, Scale(UNITS, averages=False, exact=False), least_sum=least_sum)
    step = 1
    if question.turnover >= _EXACT_STEPS:
        step = math.gcd(int(np.gcd.reduce(rows.values)), UNITS)
        if question.turnover // step >= _EXACT_STEPS:
            raise InputError(
                f"the window's utilities add up to {question.turnover / UNITS:.4g}, past the limit of "
                f"{_EXACT_STEPS * step / UNITS:.2g} for exact sums in steps of {step / UNITS:g}: "
                "use a shorter window, or state prices in a larger unit"
            )
        values /= step
    return question.problem(values, bases, Scale(UNITS // step, averages=False, exact=True))
