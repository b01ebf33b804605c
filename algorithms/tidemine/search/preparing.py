"""Readies a problem's constraints: drops the lines and rows that they rule out, and makes their arrays."""

from dataclasses import replace

import numpy as np

from tidemine.common.arrays import Array, Bools, offsets_of, select_rows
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


def constraint_arrays(problem: Problem) -> dict[str, Array]:
    """The lists and marks that one thread's `pairs` and `closure` work with, by their fields in `SEARCH`."""
    width, items = len(problem.item_of), len(problem.items)
    longest_row = int(np.diff(problem.offsets).max(initial=0))
    arrays: dict[str, Array] = {
        "verdicts": np.zeros(width, np.int64),
        "open_lines": np.empty(longest_row, np.int32),
    }
    if problem.neighbours:
        arrays.update(
            neighbour_offsets=np.ascontiguousarray(problem.neighbours.offsets, np.int64),
            neighbours=np.ascontiguousarray(problem.neighbours.codes, np.int32),
            linked=np.zeros(items, np.int64),
        )
    if problem.groups:
        groups = int(problem.groups.codes.max(initial=0)) + 1
        arrays.update(
            group_offsets=np.ascontiguousarray(problem.groups.offsets, np.int64),
            groups=np.ascontiguousarray(problem.groups.codes, np.int32),
            taken_groups=np.zeros(groups, np.int64),
            group_best=np.zeros(groups),
            column_groups=np.empty(width, np.int32),
        )
    if problem.whole_rows:
        arrays.update(
            whole_offsets=problem.whole_rows.offsets,
            whole_items=problem.whole_rows.codes,
            common=np.zeros(items, np.int64),
            item_bits=np.empty(items, np.int32),
        )
    return arrays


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
