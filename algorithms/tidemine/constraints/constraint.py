"""What a constraint is: one object that says which patterns it keeps, and where it may be applied."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from tidemine.model.setting import check_fields, declared

if TYPE_CHECKING:  # The flags are made from the constraints, and `--help` should not wait for NumPy.
    from tidemine.common.arrays import Bools
    from tidemine.model.patterns import Patterns
    from tidemine.model.view import View
    from tidemine.search.problem import Problem


@dataclass(frozen=True)
class Constraint(ABC):
    """Narrows the patterns before `top_k` picks. Its fields are its settings, each with a default."""

    is_local: ClassVar[bool] = False
    """It judges a pattern by its items alone, so it may prune a search of part of the window: one site,
    or the rows that moved. Any other constraint waits until the pattern is valued over the whole."""
    reads_rows: ClassVar[bool] = False
    """`keeps` looks at the window's rows, which the coordinator of several sites does not have."""
    is_anti_monotone: ClassVar[bool] = False
    """No superset of a pattern that fails can pass, so sites drop the items that fail by themselves."""
    is_always_on: ClassVar[bool] = False
    """Its defaults narrow the patterns too, for every measure that it applies to."""

    def __post_init__(self) -> None:
        check_fields(self)

    @classmethod
    def settings(cls) -> list[str]:
        return list(declared(cls))

    @property
    def is_active(self) -> bool:
        """A query leaves out a constraint that would keep everything."""
        return self.is_always_on or any(
            getattr(self, name) != one.default for name, one in declared(type(self)).items()
        )

    @abstractmethod
    def keeps(self, patterns: Patterns, view: View) -> Bools:
        """Which of these patterns of the window pass."""

    def prune(self, problem: Problem, view: View) -> Problem:
        """The problem that finds only what `keeps` passes. By default, each pattern found is put to it."""
        return problem.filtered(lambda patterns: self.keeps(patterns, view))
