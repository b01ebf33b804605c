"""Mining from scratch: the measure and the constraints turn a window's rows into a problem for the search."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tidemine.errors import InputError
from tidemine.model.scale import UNITS
from tidemine.model.view import View
from tidemine.queries.results import Mined, named, result_of
from tidemine.search.control import Control, Signal
from tidemine.search.driver import find_patterns
from tidemine.search.problem import Problem
from tidemine.search.quantities import spelled_out, with_ranges
from tidemine.settings import Query
from tidemine.windows.data import WindowData

MOST_LINES = 2**30
EXACT_STEPS = 2**53
"""The search adds doubles, which hold every whole number below this."""


def control_for(
    query: Query,
    threads: int = 1,
    stop: Signal | None = None,
    progress: Callable[[float], None] | None = None,
    part: tuple[int, int] = (0, 1),
) -> Control:
    """The query's budgets, counting from now."""
    return Control(threads, query.max_seconds, stop, progress, part, query.max_megabytes)


def mine_from_scratch(window: WindowData, query: Query, control: Control) -> Mined:
    problem = build_problem(window, window.view(), query)
    found, finished = find_patterns(problem, window.threshold(query), query.limit, control)
    result = result_of(window, query, named(problem.items, found), problem.scale)
    if window.settings.measure.has_ranges:
        codes, quantities = spelled_out(problem, found.codes)
        result = replace(result, codes=codes, quantities=quantities)
    return Mined(result if finished else replace(result, cut_by=control.cut_by), found.sums)


def build_problem(window: WindowData, view: View, query: Query) -> Problem:
    """The problem of the view's rows, which may be only some of the window's."""
    measure, rows = window.settings.measure, view.rows
    if len(rows.codes) > MOST_LINES:
        raise InputError(f"the window holds more than {MOST_LINES:,} lines: use a shorter one")
    problem = Problem(
        offsets=rows.offsets.astype(np.int32),
        columns=rows.codes,
        values=rows.values.astype(np.float64, copy=False),
        bases=view.row_weights if measure.multiplies else np.zeros(len(rows)),
        items=rows.items,
        item_of=np.arange(len(rows.items), dtype=np.int32),
        scale=window.scale,
        multiplies=measure.multiplies,
    )
    if not measure.multiplies:
        problem = _in_exact_steps(problem, view) if view.decay == 1 else _weighted(problem, view)
    if measure.has_ranges:
        quantities = problem.columns[:0] if rows.quantities is None else rows.quantities
        problem = with_ranges(problem, quantities, query.qrc, query.combine == "min")
    return constrained(problem, view, query)


def constrained(problem: Problem, view: View, query: Query) -> Problem:
    for constraint in query.constraints:
        problem = constraint.prune(problem, view)
    return problem


def _weighted(problem: Problem, view: View) -> Problem:
    values = problem.values * np.repeat(view.row_weights, np.diff(problem.offsets))
    return replace(problem, values=values, least_sum=4e-16 * -values.min(initial=0.0))


def _in_exact_steps(problem: Problem, view: View) -> Problem:
    """Utilities too large to add up exactly in ten-thousandths may still do so in cents."""
    if view.turnover < EXACT_STEPS:
        return problem
    step = math.gcd(int(np.gcd.reduce(view.rows.values)), UNITS)
    if view.turnover // step >= EXACT_STEPS:
        raise InputError(
            f"the window's utilities add up to {view.turnover / UNITS:.4g}, past the limit of "
            f"{EXACT_STEPS * step / UNITS:.2g} for exact sums in steps of {step / UNITS:g}: "
            "use a shorter window, or state prices in a larger unit"
        )
    return replace(problem, values=problem.values / step, scale=replace(problem.scale, steps=UNITS // step))
