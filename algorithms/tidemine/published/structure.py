"""What the papers' structures have in common: what they are fed, and what they find."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, NamedTuple, Protocol

from tidemine.settings import Query


class Line(NamedTuple):
    item: str
    value: float
    """A utility, as a whole number of units, or a probability."""
    quantity: int


class Candidate(NamedTuple):
    """A pattern that a search came upon, with its true value. It may fall short of the threshold."""

    items: tuple[str, ...]
    amount: float
    """The sum of utilities, not divided by the length, or the expected support."""
    transactions: int
    ranges: tuple[tuple[int, int], ...] = ()


class Structure(Protocol):
    lacks: ClassVar[tuple[str, ...]]
    """The settings of a window that its paper has no place for."""

    def add(self, batch: int, lines: list[Line]) -> None:
        """Take in a transaction, whose lines are sorted by item."""

    def search(self, threshold: float, weights: Mapping[int, float], query: Query) -> Iterator[Candidate]:
        """Candidates in the batches that `weights` names. The other batches have left for good."""
