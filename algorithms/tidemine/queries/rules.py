"""Association rules: each split A → B of a pattern whose confidence, value(A and B) / value(A), is enough.

Moving an item from A to B never raises the confidence, so consequents grow an item at a time and only
from rules that passed. Rules are ordered by confidence, then by their pattern, then by the consequent's
length and items. A grown rule thus always comes after its parent, which lets `max_patterns` prune.
A rule that fails `min_improvement` is still grown, since its children may pass.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Bools, Codes, Floats, Ints, offsets_of, select_rows
from tidemine.errors import Message, option
from tidemine.model.patterns import Itemsets, item_hashes
from tidemine.model.scale import significant
from tidemine.queries.improvement import improving
from tidemine.queries.scratch import control_for
from tidemine.result import Result, Rules
from tidemine.search.budget import MemoryBudget, OutOfMemory
from tidemine.search.control import Control
from tidemine.settings import Query

Valuing = Callable[[Itemsets], Floats]
"""Gives the expected supports of itemsets."""

_LINES_AT_ONCE = 1 << 21
_BYTES_FOR_A_LINE = 32
"""What writing out the two sides of a rule takes, for each of its items."""


class _Splits(NamedTuple):
    """Candidate rules: patterns, each with some of its items moved to the consequent."""

    patterns: Ints
    moved: Codes
    """For each split, the places in its pattern of the consequent's items, ascending; then -1."""
    hashes: Ints
    """The consequents' hashes."""
    confidences: Floats

    def where(self, chosen: Array | slice) -> "_Splits":
        return _Splits(
            self.patterns[chosen], self.moved[chosen], self.hashes[chosen], self.confidences[chosen]
        )


def add_rules(
    result: Result, query: Query, value: Valuing, control: Control | None = None, sums: Floats | None = None
) -> Result:
    """The result with any rules that the query asks for. `sums` are its values before rounding."""
    if query.min_confidence is None:
        return result
    control = control or control_for(query)
    memory = MemoryBudget(control.max_megabytes)
    supports = _Supports(result, value, sums, query.consequent)
    patterns = np.flatnonzero(supports.lengths > 1)
    pending = [
        _Splits(patterns, np.empty((len(patterns), 0), np.int32), 0 * patterns, np.ones(len(patterns)))
    ]
    found, held, last = [pending[0].where(slice(0))], 0, (query.min_confidence, len(result), 0)
    limit = query.max_patterns + 1 if query.max_patterns else None
    held_lines = counted = 0
    while pending:
        splits = pending.pop()
        splits = splits.where(
            _can_enter(splits, last) & (supports.lengths[splits.patterns] > splits.moved.shape[1] + 1)
        )
        if len(splits.patterns) > 1 and (supports.lengths[splits.patterns] ** 2).sum() > _LINES_AT_ONCE:
            half = len(splits.patterns) // 2
            pending += [splits.where(slice(half, None)), splits.where(slice(half))]
        elif len(splits.patterns):
            try:
                lines = sum(int(supports.lengths[part.patterns].sum()) for part in found[counted:])
                held_lines, counted = held_lines + lines, len(found)
                memory.reserve(_BYTES_FOR_A_LINE * held_lines, held)
                memory.check(_BYTES_FOR_A_LINE * int((supports.lengths[splits.patterns] ** 2).sum()))
            except OutOfMemory:
                control.out_of_memory = True
                pending.append(splits)
                break
            splits = supports.grow(splits)
            pending.append(splits.where(_can_enter(splits, last)))
            found.append(supports.improving(pending[-1], query.min_improvement, control))
            held += len(found[-1].patterns)
            if limit and held >= 2 * limit:
                best = _in_order(found, limit)
                found, held, held_lines, counted = [best], limit, 0, 0
                last = best.confidences[-1], best.patterns[-1], int((best.moved[-1] >= 0).sum())
            if control.is_over():
                break
    cut_by = control.cut_by if pending else "max_patterns" if limit and held >= limit else None
    rules = supports.rules(_in_order(found, query.max_patterns or None))
    if not len(rules) and not cut_by and len(result) == query.top_k:
        rules = replace(rules, remark=_cut_at_top_k(query))
    return replace(result, rules=rules, cut_by=result.cut_by or cut_by)


def _cut_at_top_k(query: Query) -> Message:
    narrower = option("containing", query.consequent[0]) if query.consequent else option("min_length", 2)
    return Message.of(
        "No rule was found, but rules come only from the patterns, and those were cut at {}. "
        "Raise it, select with {}, or narrow the patterns with {}.",
        option("top_k", query.top_k),
        option("min_ratio"),
        narrower,
    )


def _can_enter(splits: _Splits, last: tuple[float, int, int]) -> Bools:
    confidence, pattern, length = last
    early = splits.patterns < pattern + (splits.moved.shape[1] <= length)
    enters: Bools = (splits.confidences > confidence) | ((splits.confidences == confidence) & early)
    return enters


def _in_order(parts: list[_Splits], limit: int | None) -> _Splits:
    widest = max(part.moved.shape[1] for part in parts)
    padded = [
        part._replace(
            moved=np.pad(part.moved, ((0, 0), (0, widest - part.moved.shape[1])), constant_values=-1)
        )
        for part in parts
    ]
    splits = _Splits(*map(np.concatenate, zip(*padded, strict=True)))
    lengths = np.count_nonzero(splits.moved >= 0, axis=1)
    return splits.where(
        np.lexsort((*splits.moved.T[::-1], lengths, splits.patterns, -splits.confidences))[:limit]
    )


class _Supports:
    """Expected supports of itemsets, by their hashes, which add up as items are added."""

    def __init__(
        self, result: Result, value: Valuing, sums: Floats | None, consequent: Collection[str]
    ) -> None:
        self._result, self._value = result, value
        self._can_move = np.array([not consequent or item in consequent for item in result.items], np.bool_)
        self.lengths = np.diff(result.offsets)
        self._sums = value(result.itemsets) if sums is None else sums[: len(result)]
        self._item_hashes = item_hashes(result.items)
        self._hashes = result.itemsets.hashes()
        self._known_hashes, self._known_sums = self._hashes[:0], self._sums[:0]
        self._learn(self._hashes, self._sums)

    def grow(self, splits: _Splits) -> _Splits:
        """Every way of moving one more item, from after the last one moved, to the consequent."""
        first = splits.moved[:, -1] + 1 if splits.moved.shape[1] else 0 * splits.patterns
        choices = self.lengths[splits.patterns] - first
        places = np.arange(choices.sum()) + np.repeat(first - offsets_of(choices)[:-1], choices)
        parents = np.repeat(np.arange(len(choices)), choices)
        codes = self._result.codes[self._result.offsets[splits.patterns[parents]] + places]
        allowed = self._can_move[codes]
        patterns, moved, hashes, _ = splits.where(parents[allowed])
        hashes, places = hashes + self._item_hashes[codes[allowed]], places[allowed]
        grown = _Splits(
            patterns, np.column_stack([moved, places.astype(np.int32)]), hashes, self._sums[patterns]
        )
        return grown._replace(confidences=significant(grown.confidences / self._side_sums(grown, 0)))

    def improving(self, splits: _Splits, least: float | None, control: Control) -> _Splits:
        """Those that pass `min_improvement`; none if the time runs out."""
        if least is None or not len(splits.patterns):
            return splits
        sides = Itemsets(self._result.items, *self._sides(splits))
        antecedents, consequents = sides.where(slice(0, None, 2)), sides.where(slice(1, None, 2))
        passes = improving(antecedents, consequents, self._sums_of, self._result.total, least, control)
        return splits.where(slice(0) if passes is None else passes)

    def rules(self, splits: _Splits) -> Rules:
        sums, result = self._sums[splits.patterns], self._result
        lifts = significant(sums / self._side_sums(splits, 0) / self._side_sums(splits, 1) * result.total)
        return Rules(
            result.items, *self._sides(splits), result.values[splits.patterns], splits.confidences, lifts
        )

    def _sides(self, splits: _Splits) -> tuple[Ints, Codes]:
        """Two rows for each split: its antecedent and its consequent."""
        offsets, lines = select_rows(self._result.offsets, splits.patterns)
        rows = 2 * np.repeat(np.arange(len(splits.patterns)), np.diff(offsets))
        rows[(offsets[:-1, None] + splits.moved)[splits.moved >= 0]] += 1
        codes = self._result.codes[lines][np.argsort(rows, kind="stable")]
        return offsets_of(np.bincount(rows, minlength=2 * len(splits.patterns))), codes

    def _side_sums(self, splits: _Splits, side: int) -> Floats:
        def sides(rows: Ints) -> Itemsets:
            return Itemsets(self._result.items, *self._sides(splits.where(rows))).where(slice(side, None, 2))

        return self._look_up(splits.hashes if side else self._hashes[splits.patterns] - splits.hashes, sides)

    def _sums_of(self, itemsets: Itemsets) -> Floats:
        return self._look_up(itemsets.hashes(), itemsets.where)

    def _look_up(self, hashes: Ints, itemsets_at: Callable[[Ints], Itemsets]) -> Floats:
        """Filters and budgets can keep a pattern's subsets out of the result, so some need valuing."""
        places = np.searchsorted(self._known_hashes, hashes)
        unknown = (
            np.flatnonzero(self._known_hashes.take(places, mode="clip") != hashes) if len(hashes) else places
        )
        if len(unknown):
            fresh, firsts = np.unique(hashes[unknown], return_index=True)
            self._learn(fresh, self._value(itemsets_at(unknown[firsts])))
            places = np.searchsorted(self._known_hashes, hashes)
        return self._known_sums[places]

    def _learn(self, hashes: Ints, sums: Floats) -> None:
        hashes, sums = np.concatenate([self._known_hashes, hashes]), np.concatenate([self._known_sums, sums])
        order = np.argsort(hashes, kind="stable")
        self._known_hashes, self._known_sums = hashes[order], sums[order]
