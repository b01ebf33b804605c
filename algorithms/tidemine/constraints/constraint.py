"""What a constraint is: one object that says which patterns it keeps, and where it may be applied."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from tidemine.errors import SettingError, option
from tidemine.model.setting import check_fields, declared

if TYPE_CHECKING:  # The flags are made from the constraints, and `--help` should not wait for NumPy.
    from tidemine.common.arrays import Bools
    from tidemine.model.catalogue import Catalogue
    from tidemine.model.columns import Columns
    from tidemine.model.patterns import Itemsets, Patterns
    from tidemine.model.view import View
    from tidemine.search.problem import Problem

NO_GROUP = "(none)"


class Scope(NamedTuple):
    """What a constraint may consult before the search."""

    ask: Callable[..., list[Any]]
    """`ask(function, *arguments)` lists what `function(view, control, *arguments)` gives at each site."""
    catalogue: Catalogue | None
    level: str | None
    constraints: tuple[Constraint, ...]


def column_of(catalogue: Catalogue | None, setting: str, name: str) -> Mapping[str, str]:
    """The column that a setting names."""
    if catalogue is None:
        raise SettingError(
            option(setting, name) + " needs a " + option("catalogue") + f" with the columns item and {name}"
        )
    return catalogue.column(name)


def grouping(catalogue: Catalogue | None, level: str) -> Callable[[str], str]:
    """Gives an item's group at a level."""
    column = column_of(catalogue, "level", level)
    return lambda item: column.get(item, NO_GROUP)


@dataclass(frozen=True)
class Constraint(ABC):
    """Narrows the patterns before `top_k` picks. Its fields are its settings, each with a default."""

    is_local: ClassVar[bool] = False
    """It judges a pattern by its items alone, so it may prune a search of part of the window:
    the rows that moved. Any other constraint waits until the pattern is valued over the whole."""
    reads_rows: ClassVar[bool] = False
    """`keeps` looks at the window's rows, which the coordinator of several sites does not have."""
    is_incremental: ClassVar[bool] = True
    """A query with it can be brought up to date from the rows that moved."""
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

    def resolved(self, scope: Scope) -> Constraint:
        """With what it must know of the whole window or the catalogue. The calls below need this first."""
        return self

    @abstractmethod
    def keeps(self, patterns: Patterns, view: View) -> Bools:
        """Which of these patterns of the window pass."""

    def prune(self, problem: Problem, view: View) -> Problem:
        """The problem that finds only what `keeps` passes. By default, each pattern found is put to it."""
        return problem.filtered(lambda patterns: self.keeps(patterns, view))

    def columns(self, itemsets: Itemsets) -> Columns:
        """What it adds to a result of these patterns."""
        return {}
