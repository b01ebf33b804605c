"""Finds the shard that holds a key's window.

Producers choose partitions in different ways, so a key's hash is only the first guess. An instance
that lacks the key passes the request on, naming the partitions that nobody has searched. The last
one gives the empty answer. Each step is a transaction, so there is exactly one answer.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tidemine_service.ingest.records import Record
from tidemine_service.messages import Message

_HEADER = "tidemine_unsearched"


def unsearched(request: Record, partitions: int) -> list[int]:
    named = set((dict(request.headers).get(_HEADER) or b"").split(b","))
    every = range(partitions)
    return [partition for partition in every if b"%d" % partition in named] or list(every)


def passed_on(request: bytes, partitions: Sequence[int]) -> Message:
    return Message(None, request, [(_HEADER, b",".join(b"%d" % partition for partition in partitions))])


class Router(NamedTuple):
    partitions: int
    key_hash: Callable[[bytes], int]
    """As the usual producers have it. Every instance must use the same."""

    def shard_for(self, key: str | None, candidates: Sequence[int]) -> int:
        guess = (self.key_hash((key or "").encode()) & 0x7FFFFFFF) % self.partitions
        return guess if guess in candidates else candidates[0]
