"""`min_count`: patterns that enough transactions hold. Adding an item never raises a count, so it prunes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tidemine.constraints.constraint import Constraint
from tidemine.model.setting import setting

if TYPE_CHECKING:
    from tidemine.common.arrays import Bools
    from tidemine.model.patterns import Patterns
    from tidemine.model.view import View
    from tidemine.search.problem import Problem


@dataclass(frozen=True)
class Count(Constraint):
    min_count: int = setting(int, "Keep patterns that at least this many transactions hold.", 1, least=1)

    def keeps(self, patterns: Patterns, view: View) -> Bools:
        return patterns.counts >= self.min_count

    def prune(self, problem: Problem, view: View) -> Problem:
        return replace(problem, min_count=self.min_count)
