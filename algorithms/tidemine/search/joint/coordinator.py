"""The joint search: depth first, but a whole batch of patterns at each step, since a step is a round trip.

A step takes two rounds. In the first, each site proposes the extensions that may reach its share of the
border. In the second, all sites tally all that any proposed, and the sums decide. A pattern that only one
site holds is left to that site, which then needs no share: its tallies are the whole.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from tidemine.common.arrays import Array, Bools, Floats, Ints, offsets_of, select_rows
from tidemine.search.budget import OutOfMemory, OutOfTime
from tidemine.search.control import Control
from tidemine.search.driver import find_patterns
from tidemine.search.joint.judging import Judge
from tidemine.search.joint.levels import Level, Nodes, tree_of
from tidemine.search.joint.request import BOUND, COUNT, SUBTREE_BOUND, SUM, Answer, Request
from tidemine.search.patterns import FoundPatterns
from tidemine.search.preparing import prepared
from tidemine.search.problem import Problem
from tidemine.search.top_k import NO_LIMIT, TopK
from tidemine.search.work_stealing import Outcome, within_budgets

Ask = Callable[[str, Sequence[Request]], Sequence[Answer]]
"""Runs a round of this name, with one request for each site."""

_FIRST_BATCH = 64
_LARGEST_BATCH, _MOST_COLUMNS = 1 << 19, 1 << 24
"""A batch's nodes, and the columns that they might have. Both are divided by the number of sites."""
_MANY_COLUMNS = 12
_MARGIN = 1 - 1e-6
"""Covers the rounding of the shares."""


def find_jointly(
    outline: Problem, threshold: Fraction, limit: int | None, control: Control, sites: int, ask: Ask
) -> Outcome:
    """As `find_patterns`. `outline` is the sites' problem, with one row that holds each item once."""
    search = _JointSearch(prepared(outline), threshold, limit, control, sites, ask)
    finished = within_budgets(search.run, control)
    return Outcome(search.top_k.best(control.threads), finished)


class _JointSearch:
    def __init__(
        self, outline: Problem, threshold: Fraction, limit: int | None, control: Control, sites: int, ask: Ask
    ) -> None:
        self.top_k = TopK(outline, control, threshold, limit or NO_LIMIT)
        self._outline, self._limit, self._sites, self._ask = outline, limit, sites, ask
        self._threshold = threshold
        self._judge = Judge(self.top_k)
        self._stack: list[Level] = []

    def run(self) -> None:
        self._start()
        # With no threshold, small batches come first, so that the border can rise before the large ones.
        size = _FIRST_BATCH * (64 if self._threshold else 1)
        while self._stack:
            level = self._stack[-1]
            columns = self._next_batch(level, size)
            if not len(columns):
                self._stack.pop()
                continue
            if self.top_k.control.is_over():
                raise OutOfTime
            self._enter(level, columns)
            if len(columns) == size:
                size = min(2 * size, max(_LARGEST_BATCH // self._sites, size))

    def _start(self) -> None:
        """Tally the single items twice: to choose and order them, and then for their bounds in that order."""
        required, zero = np.array(self._outline.required, np.int32), np.zeros(1, np.int64)
        if not np.isin(required, self._outline.columns).all():
            return
        others, everywhere = (
            np.setdiff1d(self._outline.columns, required),
            np.ones((1, self._sites), np.bool_),
        )

        def root(others: Array) -> Nodes:
            items = np.concatenate([required, others])
            return Nodes(zero, zero, np.empty((1, 0), np.int32), np.array([0, len(items)]), items)

        first = root(others)
        stays, _, order = self._judge.columns(first.offsets, self._tally(first, everywhere)[0], 1)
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

    def _enter(self, level: Level, columns: Ints) -> None:
        nodes, weights = level.children(columns), level.weights[columns]
        tree, first = tree_of(self._stack, nodes)
        holds = weights > 0
        is_alone = holds.sum(axis=1) == 1
        holds_jointly, shares = holds & ~is_alone[:, None], _MARGIN * weights / weights.sum(axis=1)[:, None]
        targets = [np.flatnonzero(own).astype(np.int32) for own in holds_jointly.T]
        requests = [
            Request(
                tree,
                self.top_k.border,
                first + own,
                shares[own, site].astype(np.float64),
                first + np.flatnonzero(holds[:, site] & is_alone).astype(np.int32),
            )
            for site, own in enumerate(targets)
        ]
        starts = offsets_of(level.later(columns))
        is_proposed = np.zeros(starts[-1], np.bool_)
        for own, answer in zip(targets, self._round("proposals", requests), strict=True):
            own_starts = offsets_of(np.diff(starts)[own])
            target = np.searchsorted(own_starts, answer.positions, "right") - 1
            is_proposed[answer.positions + (starts[own] - own_starts[:-1])[target]] = True
        proposed = np.flatnonzero(is_proposed)
        if len(proposed):
            offsets = np.searchsorted(proposed, starts)
            later = proposed + np.repeat(
                1 - starts[:-1], np.diff(offsets)
            )  # Counted from the node's own column.
            places = (later + np.repeat(nodes.places, np.diff(offsets))).astype(np.int32)
            items = level.items[later + np.repeat(columns, np.diff(offsets))]
            nodes = replace(nodes, offsets=offsets, columns=places)
            self._settle(nodes, items, holds_jointly, level.counts[columns], level.sums[columns])

    def _tally(self, nodes: Nodes, holds: Bools) -> tuple[Floats, Array]:
        """The columns' tallies over all sites, and each site's weight in them."""
        tree, first = tree_of(self._stack, nodes)
        has_columns = np.diff(nodes.offsets) > 0
        targets = [np.flatnonzero(own & has_columns).astype(np.int32) for own in holds.T]
        answers = self._round("tallies", [Request(tree, self.top_k.border, first + own) for own in targets])
        tallies = np.zeros((len(nodes.columns), answers[0].tallies.shape[1]))
        weights = np.zeros((len(nodes.columns), self._sites), np.float32)
        for site, (own, answer) in enumerate(zip(targets, answers, strict=True)):
            rows = np.asarray(select_rows(nodes.offsets, own)[1])[answer.positions]
            tallies[rows] += answer.tallies
            bound = np.minimum(answer.tallies[:, SUBTREE_BOUND], answer.tallies[:, BOUND])
            weights[rows, site] = (
                answer.tallies[:, COUNT] if self._outline.scale.averages else np.maximum(bound, 1e-30)
            )
        return tallies, weights

    def _settle(self, nodes: Nodes, items: Array, holds: Bools, counts: Ints, sums: Floats) -> None:
        """Tally the nodes' columns, report those that pass, and stack those that may be extended."""
        tallies, weights = self._tally(nodes, holds)
        length, outline = nodes.patterns.shape[1] + 1, self._outline
        stays, passes, _ = self._judge.columns(nodes.offsets, tallies, length)
        owners = np.repeat(np.arange(len(nodes.parents)), np.diff(nodes.offsets))
        # The required items lead the order, so a pattern takes one at each level until it has them all.
        is_due = items == outline.required[length - 1] if length <= len(outline.required) else True
        passes &= is_due
        patterns = np.sort(np.column_stack([nodes.patterns[owners[passes]], items[passes]]), axis=1)
        offsets = length * np.arange(len(patterns) + 1)
        found = tallies[passes]
        self.top_k.add(
            FoundPatterns(offsets, patterns.ravel(), found[:, SUM].copy(), found[:, COUNT].astype(np.int64))
        )
        if length >= outline.longest:
            return
        nodes = replace(nodes, offsets=offsets_of(stays)[nodes.offsets], columns=nodes.columns[stays])
        tallies, is_due = tallies[stays], np.broadcast_to(is_due, len(stays))[stays]
        bounds = self._judge.subtree_bounds(nodes.offsets, tallies)
        counted = tallies[:, COUNT].astype(np.int64)
        everything = np.arange(len(tallies))
        level = Level(
            nodes,
            owners[stays],
            items[stays],
            counted,
            tallies[:, SUM].copy(),
            bounds,
            weights[stays],
            everything,
        )
        is_open = is_due & (level.later(everything) >= max(1, outline.min_length - length))
        is_open &= ~self._list_subsets(level, counts, sums)[level.owners]
        promise = bounds[is_open, 1 if outline.scale.averages else 0]
        level.waiting = np.flatnonzero(is_open)[np.argsort(-promise, kind="stable")]
        self.top_k.memory.count(
            level.bounds, level.weights, level.owners, level.sums, level.counts, nodes.patterns
        )
        self._stack.append(level)

    def _list_subsets(self, level: Level, counts: Ints, sums: Floats) -> Bools:
        """Finish the nodes whose rows all hold all their columns, as a long basket at several sites gives.

        Those rows act as one, which the tallies describe, so no more rounds are needed.
        """
        outline, nodes = self._outline, level.nodes
        differs = level.counts != counts[level.owners]
        if outline.multiplies:
            differs |= level.sums != sums[level.owners]
        is_one_row: Bools = (np.diff(offsets_of(differs)[nodes.offsets]) == 0) & (
            np.diff(nodes.offsets) >= _MANY_COLUMNS
        )
        is_one_row &= nodes.patterns.shape[1] >= len(outline.required)
        for node in np.flatnonzero(is_one_row):
            own, pattern = slice(*nodes.offsets[node : node + 2]), nodes.patterns[node]
            columns = np.concatenate([pattern, level.items[own]])
            gains = np.concatenate([np.zeros(len(pattern)), level.sums[own] - sums[node]])
            self._search_one_row(pattern, columns, gains + outline.multiplies, sums[node], counts[node])
        return is_one_row

    def _search_one_row(
        self, pattern: Array, columns: Array, values: Floats, base: float, count: int
    ) -> None:
        def counted(found: FoundPatterns) -> FoundPatterns:
            return found._replace(counts=found.counts * count)

        def passes_filters(found: FoundPatterns) -> Bools:
            passes = np.ones(len(found.sums), np.bool_)
            for keeps in filters:
                passes &= keeps(counted(found))
            return passes

        filters, control = self._outline.filters, self.top_k.control
        problem = replace(
            self._outline,
            offsets=np.array([0, len(columns)], np.int32),
            columns=columns,
            values=values,
            bases=np.array([base]),
            required=tuple(pattern.tolist()),
            min_count=1,
            min_length=max(self._outline.min_length, len(pattern) + 2),
            filters=(passes_filters,),
        )
        found, finished = find_patterns(problem, self.top_k.border.value, self._limit, control)
        self.top_k.add(counted(found))
        if not finished:
            raise OutOfTime

    def _round(self, name: str, requests: Sequence[Request]) -> Sequence[Answer]:
        answers = self._ask(name, requests)
        for answer in answers:
            self.top_k.add(answer.patterns)
        if cuts := {answer.cut_by for answer in answers} - {None}:
            raise OutOfMemory if "max_megabytes" in cuts else OutOfTime
        return answers
