"""Patterns whose items are all of different kinds: by a catalogue's column, or by the sensor of each band."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from tidemine.constraints.constraint import Constraint, Scope, column_of, grouping
from tidemine.model.setting import setting

if TYPE_CHECKING:
    from tidemine.common.arrays import Bools
    from tidemine.model.patterns import Patterns
    from tidemine.model.view import View
    from tidemine.search.problem import Problem


@dataclass(frozen=True)
class Apart(Constraint):
    """No two of a pattern's items share a value. An item without one goes with any other."""

    is_local = True

    values: Mapping[str, Collection[Hashable]] = field(default_factory=dict, repr=False)
    """By item; once resolved at a level, by group."""
    is_resolved: bool = field(default=False, repr=False)

    def resolved(self, scope: Scope) -> Apart:
        if self.is_resolved:
            return self
        values = self.values_by_item(scope)
        if scope.level is not None:
            of_groups: dict[str, set[Hashable]] = {}
            group_of = grouping(scope.catalogue, scope.level)
            for item, own in values.items():
                of_groups.setdefault(group_of(item), set()).update(own)
            values = of_groups
        return replace(self, values=values, is_resolved=True)

    def values_by_item(self, scope: Scope) -> Mapping[str, Collection[Hashable]]:
        return self.values

    def keeps(self, patterns: Patterns, view: View) -> Bools:
        return patterns.itemsets.share_no_value(self.values)

    def prune(self, problem: Problem, view: View) -> Problem:
        from tidemine.search.exclusions import with_apart

        return with_apart(problem, self.values)


@dataclass(frozen=True)
class Across(Apart):
    across: str | None = setting(str, "Keep patterns whose items all differ in this column of the catalogue.")

    def values_by_item(self, scope: Scope) -> Mapping[str, Collection[Hashable]]:
        assert self.across is not None
        return {item: (value,) for item, value in column_of(scope.catalogue, "across", self.across).items()}
