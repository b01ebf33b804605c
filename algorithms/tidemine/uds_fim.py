"""UDS-FIM: frequent itemsets of uncertain streams. A pattern's value is its expected support.

Decay is a weight on each row, applied only when mining, so a new batch touches no older data.
"""

import numpy as np

from tidemine.mining.question import Question
from tidemine.model.scale import Scale
from tidemine.search.problem import Problem

SCALE = Scale(steps=1, averages=False, exact=False)


def pose(question: Question) -> Problem:
    rows = question.rows
    weights = np.ones(len(rows)) if question.weights is None else question.weights
    return question.problem(rows.values.astype(np.float64, copy=False), weights, SCALE, multiplies=True)
