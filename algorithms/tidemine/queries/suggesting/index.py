"""Keeps one window's `counts` current. A move of the window costs only the rows that entered and left."""

import math
import threading
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tidemine.common.arrays import Array
from tidemine.constraints.pair_counts import CLASSES
from tidemine.model.batch import Batch
from tidemine.model.revising import differences
from tidemine.model.rows import Vocabulary
from tidemine.model.scale import UNITS
from tidemine.queries.levels import at_level
from tidemine.queries.suggesting.chances import Estimates, estimate
from tidemine.queries.suggesting.counts import Log, Partners, Sums, append, refresh
from tidemine.queries.suggesting.excesses import Scoring
from tidemine.windows.data import WindowData

_LOG_LENGTH = 3
"""In windows. A longer log is mostly rows that cancel, and is built anew."""
_MOST_FADING = math.log(1e3)
_PARTNERS_FOR_A_LINE, _FEWEST_PARTNERS = 2, 1 << 22
"""Past so many counted partners, all are forgotten, and counted again as baskets name them."""
_NOT_COUNTED = (0, 0, 0, -1)


class PartnerIndex:
    """What was bought together in one window, at one level. Hold `lock` around any use."""

    def __init__(self, level: str | None) -> None:
        self.lock, self._level = threading.Lock(), level
        self._state: tuple[Any, ...] | None = None
        self._groups: Mapping[str, str] = {}

    def _clear(self, window: WindowData) -> None:
        multiplies = window.settings.measure.multiplies
        self._vocabulary, self._first_newest = Vocabulary(), window.newest
        self._batches: dict[int, Batch] = {}
        self._unit = 0.0 if multiplies else 1 / UNITS
        self._size = self._logged = self._lines = 0
        floats, ints, codes = np.zeros(0), np.zeros(0, np.int64), np.zeros(0, np.int32)
        self._log = Log(np.zeros(1, np.int64), floats, codes, np.zeros(int(multiplies)), codes, codes)
        by_class = np.zeros(CLASSES), np.zeros(CLASSES, np.int64)
        self._sums = Sums(np.zeros((0, CLASSES)), floats, floats, floats, ints, ints, codes, *by_class)
        self._partners = Partners(np.zeros((0, 4), np.int64), codes, np.zeros((0, 2)), np.zeros(1, np.int64))
        self._tallies, self._marks, self._met = np.zeros((0, 2)), codes, codes

    @property
    def items(self) -> list[str]:
        return self._vocabulary.items

    def holds(self, item: str) -> bool:
        code = self._vocabulary.code_of(item)
        return code is not None and self._sums.counts[code] > 0

    def follow(self, window: WindowData, groups: Mapping[str, str]) -> None:
        """Move to this state of the window, which may be an earlier one. `groups` is the level's column."""
        is_regrouped = groups is not self._groups and groups != self._groups
        state, self._groups = (window.version, window.newest), groups
        if state == self._state and not is_regrouped:
            return
        # Taken away meanwhile, so that an interrupt leaves no half-updated counts in use.
        before, self._state = self._state, None
        if before is None or is_regrouped or not self._move(window):
            self._clear(window)
            self._add(window, list(window.batches), 1)
        self._batches = {batch.number: batch for batch in window.batches}
        self._paired_items = int(np.count_nonzero(self._sums.paired_counts))
        self._fading, self._state = window.view().fading_since(self._first_newest), state

    def estimate(self, basket: tuple[str, ...], by_gain: bool, top_k: int, min_affinity: float) -> Estimates:
        codes = np.array(list(map(self._vocabulary.code_of, basket)), np.int32)
        may_forget = True
        while not refresh(self._log, self._sums, self._partners, codes, self._tallies, self._met):
            spans, partners, observed, used = self._partners
            most = max(_PARTNERS_FOR_A_LINE * self._lines, _FEWEST_PARTNERS)
            if may_forget and len(partners) >= most:
                spans[:], used[0], may_forget = _NOT_COUNTED, 0, False
            else:
                room = min(2 * len(partners), max(most, len(partners))) + len(self.items)
                self._partners = Partners(spans, _grown(partners, room), _grown(observed, room), used)
        scoring = Scoring(by_gain, top_k, min_affinity, self._fading, self._unit, self._paired_items)
        return Estimates(*estimate(self._sums, self._partners, codes, scoring, self._tallies, self._marks))

    def _move(self, window: WindowData) -> bool:
        """False if building anew is better."""
        if abs(math.log(window.settings.decay) * (window.newest - self._first_newest)) > _MOST_FADING:
            return False
        left, entered = differences(self._batches, window.batches)
        staying = {batch.number for batch in window.batches}
        left += [batch for number, batch in self._batches.items() if number not in staying]
        moved = sum(map(len, left)) + sum(map(len, entered))
        if moved > window.transactions or self._logged + moved > _LOG_LENGTH * window.transactions:
            return False
        self._add(window, entered, 1)
        self._add(window, left, -1)
        return True

    def _add(self, window: WindowData, batches: list[Batch], sign: int) -> None:
        if not any(map(len, batches)):
            return
        view = at_level(replace(window, batches=tuple(batches)), self._level).view()
        rows = self._vocabulary.adopt(view.joined_rows())
        self._make_room(self._size + len(rows), int(self._log.offsets[self._size]) + len(rows.codes))
        weights = view.row_weights / view.fading_since(self._first_newest)
        self._size = append(
            self._log, self._size, self._sums, rows.offsets, rows.codes, rows.values, weights, sign
        )
        self._logged += len(rows)
        self._lines += sign * len(rows.codes)

    def _make_room(self, rows: int, lines: int) -> None:
        log, sums, items = self._log, self._sums, len(self.items)
        self._log = Log(
            _grown(log.offsets, rows + 1),
            _grown(log.weights, rows),
            _grown(log.codes, lines),
            _grown(log.probabilities, lines if len(log.probabilities) else 0),
            _grown(log.rows, lines),
            _grown(log.earlier, lines),
        )
        if items > len(sums.counts):
            by_item: list[Any] = [_grown(column, items) for column in sums[:-3]]
            self._sums = Sums._make([*by_item, _grown(sums.last_lines, items, -1), *sums[-2:]])
            self._partners = self._partners._replace(spans=_grown(self._partners.spans, items, _NOT_COUNTED))
            self._tallies, self._marks = _grown(self._tallies, items), _grown(self._marks, items)
            self._met = np.empty(len(self._marks) + 1, np.int32)


def _grown(array: Array, size: int, fill: Any = 0) -> Array:
    """With at least `size` rows. It grows by a quarter at least, so that each row is copied few times."""
    if size <= len(array):
        return array
    grown = np.zeros((max(size, len(array) * 5 // 4), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    if fill:
        grown[len(array) :] = fill
    return grown
