"""A toy constraint, which no search can prune by and no part of a window can judge."""

from dataclasses import dataclass

from tidemine.constraints import Constraint
from tidemine.model.setting import setting


@dataclass(frozen=True)
class EvenCount(Constraint):
    even_count: bool = setting(bool, "Keep patterns that an even number of transactions hold.", False)

    def keeps(self, patterns, view):
        return patterns.counts % 2 == 0
