"""`min_length` and `max_length`: how many items a pattern has."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from tidemine.constraints.constraint import Constraint
from tidemine.errors import SettingError
from tidemine.model.setting import setting

if TYPE_CHECKING:
    from tidemine.common.arrays import Bools
    from tidemine.model.patterns import Patterns
    from tidemine.model.view import View
    from tidemine.search.problem import Problem


@dataclass(frozen=True)
class Length(Constraint):
    is_local = True

    min_length: int = setting(int, "Keep patterns of at least this many items.", 1, least=1)
    max_length: int | None = setting(int, "Keep patterns of at most this many items.", least=1)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_length is not None and self.max_length < self.min_length:
            raise SettingError(f"max_length ({self.max_length}) is below min_length ({self.min_length})")

    def keeps(self, patterns: Patterns, view: View) -> Bools:
        lengths = patterns.itemsets.lengths
        return (lengths >= self.min_length) & (lengths <= (self.max_length or lengths))

    def prune(self, problem: Problem, view: View) -> Problem:
        most = min(filter(None, (problem.max_length, self.max_length)), default=None)
        return replace(problem, min_length=max(problem.min_length, self.min_length), max_length=most)
