"""`closed`: patterns that no further item is always bought with. One long basket then makes one pattern."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tidemine.constraints.constraint import Constraint, Scope
from tidemine.constraints.reinduction import Reinduction
from tidemine.model.setting import setting

if TYPE_CHECKING:
    from tidemine.common.arrays import Bools
    from tidemine.model.patterns import Patterns
    from tidemine.model.view import View
    from tidemine.search.problem import Problem


@dataclass(frozen=True)
class Closed(Constraint):
    reads_rows = True
    is_incremental = False  # It would have to track the patterns that are not closed too, and those abound.

    closed: bool = setting(bool, "Keep a pattern only if no other item is in all its transactions.", False)
    recent: int | None = field(default=None, repr=False)
    """Where only the items of the last so many transactions are eligible, only those count."""

    def resolved(self, scope: Scope) -> Closed:
        recent = [one.reinduction for one in scope.constraints if isinstance(one, Reinduction)]
        return replace(self, recent=min(recent, default=None))

    def keeps(self, patterns: Patterns, view: View) -> Bools:
        """By the definition, for the papers' structures. The search closes patterns as it goes."""
        import numpy as np

        from tidemine.model.columns import ListColumn

        rows, eligible = view.rows, view.recent_items(self.recent or view.transactions)
        baskets = [
            set(basket) & eligible for basket in ListColumn(rows.offsets, rows.codes, rows.items).tolist()
        ]
        items, offsets, codes = patterns.itemsets
        own = map(set, ListColumn(offsets, codes, items).tolist())
        return np.array([eligible.intersection(*filter(one.issubset, baskets)) == one for one in own], bool)

    def prune(self, problem: Problem, view: View) -> Problem:
        return replace(problem, closed=True)
