"""What a shard commits, and where to."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from tidemine_service.checkpoint.records import Edits
from tidemine_service.messages import Message

GLOBAL = -1
"""The shard of the miners that read every partition. Any other shard's number is its input partition."""

Positions = dict[tuple[str, int], int]
"""Offsets, by topic and partition."""


@dataclass
class Output:
    """Messages and changes of state, to be committed together or not at all."""

    messages: list[tuple[str, Message]] = field(default_factory=list)
    """Each with its topic."""
    documents: Edits = field(default_factory=dict)
    positions: Positions = field(default_factory=dict)
    """How far topics have been read, for tools that watch lag. A restore goes by the documents."""
    deferred: list[Callable[[], Edits]] = field(default_factory=list)
    """More documents, which the sink's thread works out."""

    def edits(self) -> Edits:
        """All of the documents. The sink calls it once."""
        for make in self.deferred:
            self.documents |= make()
        return self.documents

    def add(self, later: "Output") -> None:
        self.messages += later.messages
        self.documents |= later.documents
        self.deferred += later.deferred
        self.positions |= later.positions

    def __bool__(self) -> bool:
        return bool(self.messages or self.documents or self.deferred)


class Sink(Protocol):
    """Where one shard's outputs go."""

    def commit(self, output: Output) -> None:
        """Commit it in the background, after the earlier ones. If that fails, the shard must be dropped."""

    @property
    def is_behind(self) -> bool:
        """Whether so much waits that the pipeline should make no more."""
