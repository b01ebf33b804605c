"""Nodes whose rows all hold all their columns, as below a long basket that several sites have.

Going on jointly would take two rounds for each item of the basket. But such rows act as a single one,
which the tallies describe, so the coordinator searches that by itself.
"""

from dataclasses import replace

import numpy as np

from tidemine.common.arrays import Array, Bools, Floats, Ints, offsets_of
from tidemine.search.budget import OutOfTime
from tidemine.search.driver import find_patterns
from tidemine.search.joint.levels import Level
from tidemine.search.patterns import FoundPatterns
from tidemine.search.top_k import TopK

_MANY_COLUMNS = 12
"""With fewer, the rounds cost less than setting up a search for each node."""


def finish_single_rows(top_k: TopK, level: Level, counts: Ints, sums: Floats) -> Bools:
    """Search below such nodes, and say which they are. `counts` and `sums` are the nodes' own."""
    outline, nodes = top_k.problem, level.nodes
    differs = level.counts != counts[level.owners]
    if outline.multiplies:  # Probabilities do not add up over rows, unless they are all 1.
        differs |= level.sums != sums[level.owners]
    is_one_row: Bools = np.diff(offsets_of(differs)[nodes.offsets]) == 0
    is_one_row &= (np.diff(nodes.offsets) >= _MANY_COLUMNS) & (
        nodes.patterns.shape[1] >= len(outline.required)
    )
    for node in np.flatnonzero(is_one_row):
        own, pattern = slice(*nodes.offsets[node : node + 2]), nodes.patterns[node]
        gains = np.concatenate([np.zeros(len(pattern)), level.sums[own] - sums[node]])
        values = np.ones(len(gains)) if outline.multiplies else gains
        _search(top_k, pattern, np.concatenate([pattern, level.items[own]]), values, sums[node], counts[node])
    return is_one_row


def _search(top_k: TopK, pattern: Array, columns: Array, values: Floats, base: float, count: int) -> None:
    outline = top_k.problem

    def counted(found: FoundPatterns) -> FoundPatterns:
        return found._replace(counts=found.counts * count)

    def passes_filters(found: FoundPatterns) -> Bools:
        passes = np.ones(len(found.sums), np.bool_)
        for keeps in outline.filters:
            passes &= keeps(counted(found))
        return passes

    problem = replace(
        outline,
        offsets=np.array([0, len(columns)], np.int32),
        columns=columns,
        values=values,
        bases=np.array([base]),
        required=tuple(pattern.tolist()),
        min_count=1,
        min_length=max(outline.min_length, len(pattern) + 2),  # One item longer is already reported.
        filters=(passes_filters,),
    )
    found, finished = find_patterns(problem, top_k.border.value, top_k.limit, top_k.control)
    top_k.add(counted(found))
    if not finished:
        raise OutOfTime
