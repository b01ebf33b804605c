"""IHUQI: high utility patterns whose items carry ranges of quantities."""

from tidemine import hui
from tidemine.mining.question import Question
from tidemine.search.problem import Problem
from tidemine.search.quantities import with_ranges


def pose(question: Question) -> Problem:
    problem, query = hui.pose(question), question.query
    quantities = problem.columns[:0] if question.rows.quantities is None else question.rows.quantities
    return with_ranges(problem, quantities, query.qrc, query.combine == "min")
