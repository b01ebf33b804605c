"""SUM, the Scented Utility Miner: high utility itemsets of recent items, over a threshold that rises.

An item that has not occurred lately is masked, not forgotten, so it comes back with its history.
"""

from dataclasses import replace

import numpy as np

from tidemine import hui
from tidemine.common.arrays import Bools
from tidemine.mining.question import Question
from tidemine.search.problem import Problem
from tidemine.settings import Settings
from tidemine.windows.rows import Rows, Vocabulary

_LOW_BITS = 24


def pose(question: Question) -> Problem:
    rows = question.rows
    eligible = eligible_items(rows, question.query.reinduction)
    if not eligible.all():
        question = replace(question, rows=rows.only_lines(eligible[rows.codes]))
    return hui.pose(question)


def eligible_items(rows: Rows, reinduction: int) -> Bools:
    eligible = np.zeros(len(rows.items), np.bool_)
    eligible[rows.codes[rows.offsets[max(0, len(rows) - reinduction)] :]] = True
    return eligible


def rises(settings: Settings) -> bool:
    return settings.algorithm == "sum" and settings.span is None


class ItemTotals:
    """Each item's total utility, kept up as rows arrive. The least positive one is the threshold's step."""

    def __init__(self) -> None:
        self._vocabulary = Vocabulary()
        self._waiting: list[Rows] = []
        # High and low parts, so that no total wraps.
        self._totals = np.zeros((2, 0), np.int64)

    def add(self, rows: Rows) -> None:
        self._waiting.append(rows)
        if len(self._waiting) >= 64:
            self._count_waiting()

    def least_positive(self) -> int:
        self._count_waiting()
        high, low = self._totals
        rough = high * float(1 << _LOW_BITS) + low
        if not (rough > 0).any():
            return 0
        least = np.where(rough > 0, rough, np.inf).argmin()
        return (int(high[least]) << _LOW_BITS) + int(low[least])

    def _count_waiting(self) -> None:
        rows, self._waiting = self._vocabulary.adopt(Rows.concat(self._waiting)), []
        if new_items := len(rows.items) - self._totals.shape[1]:
            self._totals = np.concatenate([self._totals, np.zeros((2, new_items), np.int64)], axis=1)
        np.add.at(self._totals[0], rows.codes, rows.values >> _LOW_BITS)
        np.add.at(self._totals[1], rows.codes, rows.values & ((1 << _LOW_BITS) - 1))
