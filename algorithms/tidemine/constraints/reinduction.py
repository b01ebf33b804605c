"""`reinduction`: SUM's patterns hold only eligible items, those of the last so many transactions.

An item that has not occurred lately is masked, not forgotten, so it comes back with its history.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tidemine.constraints.constraint import Constraint
from tidemine.model.setting import setting

if TYPE_CHECKING:
    from tidemine.common.arrays import Bools
    from tidemine.model.patterns import Patterns
    from tidemine.model.view import View
    from tidemine.search.problem import Problem


@dataclass(frozen=True)
class Reinduction(Constraint):
    reads_rows = True
    is_always_on = True

    reinduction: int = setting(
        int, "An item is eligible if it is in this many last transactions.", 10_000, least=1
    )

    def keeps(self, patterns: Patterns, view: View) -> Bools:
        return patterns.itemsets.hold_only(view.recent_items(self.reinduction))

    def prune(self, problem: Problem, view: View) -> Problem:
        if view.transactions <= self.reinduction:
            return problem
        return problem.with_only(view.recent_items(self.reinduction))
