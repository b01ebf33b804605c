"""Adding to a problem's items that may not meet, and to those that no pattern may hold."""

from collections.abc import Collection, Container, Hashable, Mapping
from dataclasses import replace

import numpy as np

from tidemine.model.patterns import coded_values
from tidemine.search.problem import Lists, Problem


def with_apart(problem: Problem, values: Mapping[str, Collection[Hashable]]) -> Problem:
    """No two items that share one of these values meet."""
    offsets, codes = coded_values(problem.items, values)
    if problem.groups is not None:
        held, held_codes = problem.groups
        places = np.repeat(held[1:], np.diff(offsets))
        offsets, codes = offsets + held, np.insert(held_codes, places, codes + held_codes.max() + 1)
    return replace(problem, groups=Lists(offsets, codes)) if len(codes) else problem


def with_barred(problem: Problem, names: Container[str]) -> Problem:
    barred = np.fromiter(map(names.__contains__, problem.items), np.bool_, len(problem.items))
    return replace(problem, barred=barred if problem.barred is None else barred | problem.barred)
