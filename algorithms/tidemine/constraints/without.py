"""Patterns that hold none of some items. It has no setting: `distinct` adds it for the items it has taken."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tidemine.constraints.constraint import Constraint

if TYPE_CHECKING:
    from tidemine.common.arrays import Bools
    from tidemine.model.patterns import Patterns
    from tidemine.model.view import View
    from tidemine.search.problem import Problem


@dataclass(frozen=True)
class Without(Constraint):
    is_local = True

    items: frozenset[str] = frozenset()

    def keeps(self, patterns: Patterns, view: View) -> Bools:
        return patterns.itemsets.hold_only(set(patterns.itemsets.items) - self.items)

    def prune(self, problem: Problem, view: View) -> Problem:
        from tidemine.search.exclusions import with_barred

        return with_barred(problem, self.items)
