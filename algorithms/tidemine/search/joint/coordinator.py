"""The joint search: depth first, but a whole batch of patterns at each step, since a step is a round trip.

A step takes two `rounds`. In the first, each site proposes the extensions that may reach its share of the
border. In the second, the sites tally all that any proposed, and the sums decide. A pattern that only one
site holds is left to that site, which then needs no share: its tallies are the whole.
"""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from tidemine.common.arrays import Array, Bools, Floats, Ints, offsets_of
from tidemine.search.budget import OutOfTime
from tidemine.search.control import Control
from tidemine.search.joint.judging import Judge
from tidemine.search.joint.levels import Level, Nodes
from tidemine.search.joint.one_row import finish_single_rows
from tidemine.search.joint.request import COUNT, SUM
from tidemine.search.joint.rounds import Ask, propose, tally
from tidemine.search.patterns import FoundPatterns
from tidemine.search.preparing import prepared
from tidemine.search.problem import Problem
from tidemine.search.top_k import NO_LIMIT, TopK
from tidemine.search.work_stealing import Outcome, within_budgets

_FIRST_BATCH = 64
"""With no threshold, small batches come first, so that the border can rise before the large ones."""
_LARGEST_BATCH, _MOST_COLUMNS = 1 << 19, 1 << 24
"""A batch's nodes, and the columns that they might have. Both are divided by the number of sites."""


def find_jointly(
    outline: Problem, threshold: Fraction, limit: int | None, control: Control, sites: int, ask: Ask
) -> Outcome:
    """As `find_patterns`. `outline` is the sites' problem, with one row that holds each item once."""
    top_k = TopK(prepared(outline), control, threshold, limit or NO_LIMIT)
    size = _FIRST_BATCH * (64 if threshold else 1)
    finished = within_budgets(lambda: _JointSearch(top_k, sites, ask).run(size), control)
    return Outcome(top_k.best(control.threads), finished)


class _JointSearch:
    """Holds the stack of levels, and decides what to enter next."""

    def __init__(self, top_k: TopK, sites: int, ask: Ask) -> None:
        self._top_k, self._outline, self._sites, self._ask = top_k, top_k.problem, sites, ask
        self._judge = Judge(top_k)
        self._stack: list[Level] = []

    def run(self, size: int) -> None:
        self._start()
        while self._stack:
            level = self._stack[-1]
            columns = self._next_batch(level, size)
            if not len(columns):
                self._stack.pop()
                continue
            if self._top_k.control.is_over():
                raise OutOfTime
            nodes, items, holders = propose(self._ask, self._top_k, self._stack, columns)
            if len(items):
                self._settle(nodes, items, holders, level.counts[columns], level.sums[columns])
            if len(columns) == size:
                size = min(2 * size, max(_LARGEST_BATCH // self._sites, size))

    def _start(self) -> None:
        """Tally the single items twice: to choose and order them, and then for their bounds in that order."""
        required, zero = np.array(self._outline.required, np.int32), np.zeros(1, np.int64)
        if not np.isin(required, self._outline.columns).all():
            return

        def root(others: Array) -> Nodes:
            items = np.concatenate([required, others])
            return Nodes(zero, zero, np.empty((1, 0), np.int32), np.array([0, len(items)]), items)

        others = np.setdiff1d(self._outline.columns, required)
        first, everywhere = root(others), np.ones((1, self._sites), np.bool_)
        tallies, _ = tally(self._ask, self._top_k, [], first, everywhere)
        stays, _, order = self._judge.columns(first.offsets, tallies, 1)
        if stays[: len(required)].all():
            stays, order = stays[len(required) :], order[len(required) :]
            second = root(others[stays][np.argsort(order[stays], kind="stable")])
            self._settle(second, second.columns, everywhere, zero, np.zeros(1))

    def _next_batch(self, level: Level, size: int) -> Ints:
        """The next columns that are still worth entering, in the order of the tree."""
        waiting = level.waiting[self._judge.children(level.bounds[level.waiting], len(self._stack))]
        fits = np.searchsorted(np.cumsum(level.later(waiting[:size])), _MOST_COLUMNS // self._sites, "right")
        batch, level.waiting = np.split(waiting, [max(int(fits), 1)])
        return np.sort(batch)

    def _settle(self, nodes: Nodes, items: Array, holders: Bools, counts: Ints, sums: Floats) -> None:
        """Tally the nodes' columns, report those that pass, and stack those that may be extended."""
        tallies, weights = tally(self._ask, self._top_k, self._stack, nodes, holders)
        length = nodes.patterns.shape[1] + 1
        stays, passes, _ = self._judge.columns(nodes.offsets, tallies, length)
        nodes = replace(nodes, offsets=offsets_of(stays)[nodes.offsets], columns=nodes.columns[stays])
        tallies = tallies[stays]
        level = Level(
            nodes,
            owners=np.repeat(np.arange(len(nodes.parents)), np.diff(nodes.offsets)),
            items=items[stays],
            counts=tallies[:, COUNT].astype(np.int64),
            sums=tallies[:, SUM].copy(),
            bounds=self._judge.subtree_bounds(nodes.offsets, tallies),
            weights=weights[stays],
            waiting=np.arange(len(tallies)),
        )
        # The required items lead the order, so a pattern takes one at each level until it has them all.
        required = self._outline.required
        is_due = level.items == required[length - 1] if length <= len(required) else level.items >= 0
        self._report(level, np.flatnonzero(passes[stays] & is_due))
        if length < self._outline.longest:
            is_due &= ~finish_single_rows(self._top_k, level, counts, sums)[level.owners]
            self._push(
                level, is_due & (level.later(level.waiting) >= max(1, self._outline.min_length - length))
            )

    def _report(self, level: Level, columns: Ints) -> None:
        patterns = np.sort(level.children(columns).patterns, axis=1)
        offsets = patterns.shape[1] * np.arange(len(patterns) + 1)
        self._top_k.add(FoundPatterns(offsets, patterns.ravel(), level.sums[columns], level.counts[columns]))

    def _push(self, level: Level, is_open: Bools) -> None:
        """The most promising columns go first, as in `best_first`."""
        utility_bound, prefix_utility, _, _ = level.bounds[is_open].T
        promise = prefix_utility if self._outline.scale.averages else utility_bound
        level.waiting = np.flatnonzero(is_open)[np.argsort(-promise, kind="stable")]
        held = level.bounds, level.weights, level.owners, level.sums, level.counts, level.nodes.patterns
        self._top_k.memory.count(*held)
        self._stack.append(level)
