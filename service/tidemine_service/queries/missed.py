"""Counts the input that expired before a miner read it, until a result has said so."""

from dataclasses import dataclass


@dataclass
class Missed:
    total: int
    _told: int = 0

    @property
    def untold(self) -> int:
        return self.total - self._told

    def add(self, offsets: int) -> None:
        self.total += offsets

    def tell(self, total: int) -> None:
        """A result that was started when the total was this has been published."""
        self._told = max(self._told, total)
