"""SHAU: high average utility patterns. A pattern's value is its utility divided by its length.

The search charges each item the threshold, which bounds far tighter than the paper's maximum
utilities (see `search/bounds.py`). Windows slide by batches, as in the paper.
"""

from dataclasses import replace

from tidemine import hui
from tidemine.mining.question import Question
from tidemine.search.problem import Problem


def pose(question: Question) -> Problem:
    problem = hui.pose(question)
    return replace(problem, scale=replace(problem.scale, averages=True))
