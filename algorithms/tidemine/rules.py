"""Association rules: each split A → B of a pattern whose confidence, value(A and B) / value(A), is enough.

Moving an item from A to B never raises the confidence, so consequents grow an item at a time and only
from rules that passed. Rules are ordered by confidence, then by their pattern, then by the consequent's
length and items. A grown rule thus always comes after its parent, which lets `max_patterns` prune.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tidemine.common.arrays import Array, Bools, Codes, Floats, Ints, offsets_of, select_rows
from tidemine.model.scale import significant
from tidemine.result import Result, Rules
from tidemine.search.budget import MemoryBudget, OutOfMemory
from tidemine.search.control import Control
from tidemine.settings import Query

Valuing = Callable[[list[str], Ints, Codes], Floats]
"""Gives the expected supports of patterns: items, offsets and codes."""

_LINES_AT_ONCE = 1 << 21
_BYTES_FOR_A_LINE = 32
"""What writing out the two sides of a rule takes, for each of its items."""


class _Splits(NamedTuple):
    patterns: Ints
    moved: Codes
    """For each split, the places in its pattern of the consequent's items, ascending; then -1."""
    marks: Ints
    """The consequents' hashes."""
    confidences: Floats

    def where(self, chosen: Array | slice) -> "_Splits":
        return _Splits(
            self.patterns[chosen], self.moved[chosen], self.marks[chosen], self.confidences[chosen]
        )


def add_rules(
    result: Result, query: Query, value: Valuing, control: Control | None = None, sums: Floats | None = None
) -> Result:
    """The result with its rules. `sums` are its patterns' values before rounding, if they are at hand."""
    control = control or Control(max_seconds=query.max_seconds, max_megabytes=query.max_megabytes)
    memory = MemoryBudget(control.max_megabytes)
    book = _Book(result, value, sums)
    patterns = np.flatnonzero(book.lengths > 1)
    pending = [
        _Splits(patterns, np.empty((len(patterns), 0), np.int32), 0 * patterns, np.ones(len(patterns)))
    ]
    found, held, last = [pending[0].where(slice(0))], 0, (query.min_confidence or 0.0, len(result), 0)
    limit = query.max_patterns + 1 if query.max_patterns else None
    held_lines = counted = 0
    while pending:
        splits = pending.pop()
        splits = splits.where(
            _can_enter(splits, last) & (book.lengths[splits.patterns] > splits.moved.shape[1] + 1)
        )
        if len(splits.patterns) > 1 and (book.lengths[splits.patterns] ** 2).sum() > _LINES_AT_ONCE:
            half = len(splits.patterns) // 2
            pending += [splits.where(slice(half, None)), splits.where(slice(half))]
        elif len(splits.patterns):
            try:
                lines = sum(int(book.lengths[part.patterns].sum()) for part in found[counted:])
                held_lines, counted = held_lines + lines, len(found)
                memory.reserve(_BYTES_FOR_A_LINE * held_lines, held)
                memory.check(_BYTES_FOR_A_LINE * int((book.lengths[splits.patterns] ** 2).sum()))
            except OutOfMemory:
                control.out_of_memory = True
                pending.append(splits)
                break
            splits = book.grow(splits)
            found.append(splits.where(_can_enter(splits, last)))
            pending.append(found[-1])
            held += len(found[-1].patterns)
            if limit and held >= 2 * limit:
                best = _in_order(found, limit)
                found, held, held_lines, counted = [best], limit, 0, 0
                last = best.confidences[-1], best.patterns[-1], int((best.moved[-1] >= 0).sum())
            if control.is_over():
                break
    cut_by = control.cut_by if pending else "max_patterns" if limit and held >= limit else None
    rules = book.rules(_in_order(found, query.max_patterns or None))
    return replace(result, rules=rules, cut_by=result.cut_by or cut_by)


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


class _Book:
    """Expected supports of item sets, by a 64-bit hash: the sum of a random mark for each item."""

    def __init__(self, result: Result, value: Valuing, sums: Floats | None) -> None:
        self._result, self._value = result, value
        self.lengths = np.diff(result.offsets)
        self._sums = (
            value(result.items, result.offsets, result.codes) if sums is None else sums[: len(result)]
        )
        self._item_marks = np.random.default_rng(0).integers(-(2**63), 2**63, len(result.items))
        self._marks = np.diff(offsets_of(self._item_marks[result.codes])[result.offsets])
        self._known_marks, self._known_sums = self._marks[:0], self._sums[:0]
        self._learn(self._marks, self._sums)

    def grow(self, splits: _Splits) -> _Splits:
        """Every way of moving one more item, from after the last one moved, to the consequent."""
        first = splits.moved[:, -1] + 1 if splits.moved.shape[1] else 0 * splits.patterns
        choices = self.lengths[splits.patterns] - first
        places = np.arange(choices.sum()) + np.repeat(first - offsets_of(choices)[:-1], choices)
        patterns, moved, marks, _ = splits.where(np.repeat(np.arange(len(choices)), choices))
        marks = marks + self._item_marks[self._result.codes[self._result.offsets[patterns] + places]]
        grown = _Splits(
            patterns, np.column_stack([moved, places.astype(np.int32)]), marks, self._sums[patterns]
        )
        return grown._replace(confidences=significant(grown.confidences / self._side_sums(grown, 0)))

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
        """Filters and budgets can keep a pattern's subsets out of the result, so some need valuing."""
        marks = splits.marks if side else self._marks[splits.patterns] - splits.marks
        places = np.searchsorted(self._known_marks, marks)
        unknown = (
            np.flatnonzero(self._known_marks.take(places, mode="clip") != marks) if len(marks) else places
        )
        if len(unknown):
            fresh, firsts = np.unique(marks[unknown], return_index=True)
            offsets, codes = self._sides(splits.where(unknown[firsts]))
            offsets, lines = select_rows(offsets, slice(side, None, 2))
            self._learn(fresh, self._value(self._result.items, offsets, codes[lines]))
            places = np.searchsorted(self._known_marks, marks)
        return self._known_sums[places]

    def _learn(self, marks: Ints, sums: Floats) -> None:
        marks, sums = np.concatenate([self._known_marks, marks]), np.concatenate([self._known_sums, sums])
        order = np.argsort(marks, kind="stable")
        self._known_marks, self._known_sums = marks[order], sums[order]
