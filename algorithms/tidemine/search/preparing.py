"""Drops the lines and rows that no pattern of a problem can use, before the search starts."""

from dataclasses import replace

import numpy as np

from tidemine.common.arrays import Bools, offsets_of, select_rows
from tidemine.search.problem import Lists, Problem


def prepared(problem: Problem) -> Problem:
    if problem.closed:
        if problem.quantity_of is not None:
            raise ValueError("closed patterns are not defined for quantity ranges")
        problem = _only_rows_with_required(problem)
        problem = replace(problem, whole_rows=Lists(problem.offsets, problem.columns))
    barred = _barred(problem)
    if barred is None or not barred.any():
        return problem
    return problem.with_lines(~barred[problem.item_of][problem.columns])


def _barred(problem: Problem) -> Bools | None:
    """An item with no neighbours can only stand alone."""
    if problem.neighbours is None or problem.min_length < 2:
        return problem.barred
    alone: Bools = np.diff(problem.neighbours.offsets) == 0
    return alone if problem.barred is None else alone | problem.barred


def _only_rows_with_required(problem: Problem) -> Problem:
    """In those rows, the closure of every pattern holds the required items, so the search need not ask."""
    if not problem.required:
        return problem
    held = np.diff(offsets_of(np.isin(problem.columns, problem.required))[problem.offsets])
    rows = np.flatnonzero(held == len(problem.required))
    offsets, lines = select_rows(problem.offsets.astype(np.int64), rows)
    return replace(
        problem,
        offsets=offsets.astype(np.int32),
        columns=problem.columns[lines],
        values=problem.values[lines],
        bases=problem.bases[rows],
        required=(),
    )
