"""How the searches for one result run, and the budgets that end them early."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from tidemine.search.ordering import compile_ordering
from tidemine.search.walk import compile_walk


class Signal(Protocol):
    """Asks a search to stop, as a `threading.Event` can."""

    def is_set(self) -> bool: ...


@dataclass
class Control:
    """A query's threads and budgets. Time counts from when this is made, so make it before the set-up."""

    threads: int = 1
    max_seconds: float = 0
    stop: Signal | None = None
    progress: Callable[[float], None] | None = None
    part: tuple[int, int] = (0, 1)
    """(i, n) searches only the ith of n parts of the first-level branches."""
    max_megabytes: float | None = None
    """None suits the budget to the problem, and 0 lifts it."""
    clock: Callable[[], float] = time.monotonic
    deadline: float = field(init=False)
    out_of_memory: bool = field(default=False, init=False)

    def __post_init__(self) -> None:
        compile_walk()  # A first run's compiling is not the query's cost.
        compile_ordering()
        self.deadline = self.clock() + (self.max_seconds or math.inf)

    def is_over(self) -> bool:
        return self.out_of_memory or self.clock() >= self.deadline or bool(self.stop and self.stop.is_set())

    @property
    def seconds_left(self) -> float:
        return self.deadline - self.clock()

    @property
    def cut_by(self) -> str:
        """The budget to name if the work did not finish."""
        return "max_megabytes" if self.out_of_memory else "max_seconds"
