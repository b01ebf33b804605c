"""`min_affinity`: patterns in which every two items are linked, as `links` defines it.

The patterns are the cliques of the graph of links, so entering an item leaves the search only its neighbours.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tidemine.constraints.constraint import Constraint, Scope
from tidemine.model.setting import setting

if TYPE_CHECKING:
    from tidemine.common.arrays import Bools
    from tidemine.constraints.links import Links
    from tidemine.model.columns import Columns
    from tidemine.model.patterns import Itemsets, Patterns
    from tidemine.model.view import View
    from tidemine.search.problem import Problem


@dataclass(frozen=True)
class Affinity(Constraint):
    is_local = True  # Once the links are known, and those are found over the whole window.
    is_incremental = False  # Any transaction can make or break any link.

    min_affinity: float | None = setting(
        float, "Keep patterns whose items all meet this many times as often as chance would have it.", least=1
    )
    links: Links | None = field(default=None, repr=False, compare=False)

    def resolved(self, scope: Scope) -> Affinity:
        from tidemine.constraints.links import find_links

        assert self.min_affinity is not None
        return self if self.links else replace(self, links=find_links(scope.ask, self.min_affinity))

    def keeps(self, patterns: Patterns, view: View) -> Bools:
        assert self.links is not None
        return self.links.least_affinities(patterns.itemsets) > 0

    def prune(self, problem: Problem, view: View) -> Problem:
        assert self.links is not None
        neighbours = self.links.neighbours(problem.items)
        return replace(problem, neighbours=neighbours, min_length=max(problem.min_length, 2))

    def columns(self, itemsets: Itemsets) -> Columns:
        assert self.links is not None
        return {"affinity": self.links.least_affinities(itemsets)}
