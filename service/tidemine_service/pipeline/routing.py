"""Finds the shard that holds a key's window.

Producers choose partitions in different ways, so a key's hash is only the first guess. An instance
that lacks the key passes the request on, naming the partitions that nobody has searched. The last
one gives the empty answer. Each step is a transaction, so there is exactly one answer.
"""

from collections.abc import Sequence

from tidemine_service.ingest.records import Record
from tidemine_service.messages import Message

_HEADER = "tidemine_unsearched"


def unsearched(request: Record, partitions: int) -> list[int]:
    named = set((dict(request.headers).get(_HEADER) or b"").split(b","))
    every = range(partitions)
    return [partition for partition in every if b"%d" % partition in named] or list(every)


def passed_on(request: bytes, partitions: Sequence[int]) -> Message:
    return Message(None, request, [(_HEADER, b",".join(b"%d" % partition for partition in partitions))])


def shard_for(key: str | None, candidates: Sequence[int], partitions: int) -> int:
    from kafka.partitioner import murmur2

    guess: int = (murmur2((key or "").encode()) & 0x7FFFFFFF) % partitions
    return guess if guess in candidates else candidates[0]
