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
from tidemine.windows.rows import Rows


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
