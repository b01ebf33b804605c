"""`containing`: items that every pattern must hold. The search takes them first."""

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
class Containing(Constraint):
    is_local = True

    containing: tuple[str, ...] = setting(tuple, "Items that every pattern must hold.", ())

    def keeps(self, patterns: Patterns, view: View) -> Bools:
        return patterns.itemsets.hold_all(self.containing)

    def prune(self, problem: Problem, view: View) -> Problem:
        return replace(problem, required=tuple(map(problem.code_of, self.containing)))
