"""The settings that narrow a query's patterns. Every way of mining asks these objects, and knows none."""

from dataclasses import Field
from typing import Any

from tidemine.constraints.across import Across
from tidemine.constraints.affinity import Affinity
from tidemine.constraints.closed import Closed
from tidemine.constraints.constraint import Constraint
from tidemine.constraints.containing import Containing
from tidemine.constraints.count import Count
from tidemine.constraints.length import Length
from tidemine.constraints.reinduction import Reinduction
from tidemine.model.setting import declared

__all__ = ["CONSTRAINTS", "CONSTRAINT_SETTINGS", "Constraint", "register"]

CONSTRAINTS: list[type[Constraint]] = []
CONSTRAINT_SETTINGS: dict[str, Field[Any]] = {}


def register(constraint: type[Constraint]) -> None:
    """Its fields become keywords, flags, and keys of the configuration and of requests."""
    CONSTRAINTS.append(constraint)
    CONSTRAINT_SETTINGS.update(declared(constraint))


register(Count)
register(Length)
register(Containing)
register(Affinity)
register(Across)
register(Closed)
register(Reinduction)
