"""The state's JSON documents, and the names of all documents."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, WrapValidator

from tidemine_service.checkpoint.errors import damaged, reading

SHARD = "shard"
REQUESTS = "requests"

_Count = Annotated[int, Field(ge=0, lt=2**63)]
_Partition = Annotated[int, Field(ge=0, lt=2**31)]
_Seconds = Annotated[float, Field(gt=-1e13, lt=1e13)]
_Time = Annotated[
    _Seconds,
    WrapValidator(lambda time, check: -math.inf if time in (None, -math.inf) else check(time)),
    PlainSerializer(lambda time: None if time == -math.inf else time),
]
"""A time that may not have come yet: -inf in memory, and null in JSON."""


def manifest_name(miner: str) -> str:
    return f"{miner}/manifest"


def segment_name(miner: str, number: int) -> str:
    return f"{miner}/segment/{number}"


def gathered_name(miner: str, partition: int, number: int) -> str:
    return f"{miner}/gathered/{partition}/{number}"


def reported_prefix(miner: str) -> str:
    return f"{miner}/reported/"


def reported_name(miner: str, key: str | None) -> str:
    return reported_prefix(miner) + orjson.dumps(key).decode()


def stored(documents: Mapping[str, bytes], name: str) -> bytes:
    if name not in documents:
        raise damaged(f"{name!r} is missing")
    return documents[name]


class Document(BaseModel):
    model_config = ConfigDict(extra="forbid", ser_json_bytes="base64", val_json_bytes="base64")

    @classmethod
    def read(cls, documents: Mapping[str, bytes], name: str) -> Self:
        with reading(name):
            return cls.model_validate_json(stored(documents, name))

    def encode(self) -> bytes:
        return self.model_dump_json().encode()


class ShardState(Document):
    """A shard's own document."""

    miners: list[str] = []
    """The miners that have a manifest here."""
    per_key_miners: list[str] = []
    """On the global shard, the miners whose state is on the other shards."""
    read_up_to: dict[_Partition, _Count] = {}
    """For each input partition, the offset below which unusable messages have had their dead letters."""
    catalogue_rejected_up_to: dict[str, _Count] = {}
    """The same for the catalogue, by topic and partition."""


class WaitingRequest(Document):
    value: bytes
    partitions: list[_Partition]
    """The input partitions whose windows have not been searched for its key."""


class RequestsState(Document):
    """How far a shard has read the requests, and those that it has yet to answer."""

    positions: dict[_Partition, _Count] = {}
    waiting: list[WaitingRequest] = []


class HeldEvent(Document):
    """A message that waits behind a possible timestamp outlier."""

    key: bytes | None
    value: bytes | None
    timestamp: Annotated[float, Field(gt=-1e19, lt=1e19)]
    offset: int
    headers: list[tuple[str, bytes]] = []
    event: bytes | None = None
    """How it was understood, under the standard names."""
    action: Annotated[int, Field(ge=0, le=3)] = 0


class TimesState(Document):
    """How far event time has come in a partition. `ingest/key_times.py` has the rule."""

    leader: str | None = None
    lead: _Time = -math.inf
    """The latest time, which is the leader's."""
    second: _Time = -math.inf
    """The latest time of any other key."""
    agreed: _Time = -math.inf
    skew: Annotated[float, Field(ge=0, lt=1e14)] = 0.0
    alone: _Count = 0
    noted: _Time = -math.inf
    """The lead `alone` events ago, if no other key has moved on since."""
    first_received: _Time = -math.inf
    last_received: _Time = -math.inf
    steps: list[tuple[_Seconds, _Seconds]] = []
    """Kafka's time and the lead, at the lead's latest steps."""


class CursorState(Document):
    """A miner's place in one input partition."""

    position: _Count
    times: TimesState = Field(default_factory=TimesState)
    refused_present_after: _Seconds | None = None
    """The lead when a lone jump to the present was last rejected."""
    held: list[HeldEvent] = []
    gathered: _Count = 0
    """How many documents hold the half-gathered transactions."""


class WindowsState(Document):
    """Which segments hold a miner's windows, and what a restore must find in them."""

    span: Annotated[int, Field(ge=1)] | None = None
    newest: Annotated[int, Field(ge=-(2**62), lt=2**62)] | None = None
    """For batches by time, the number of the batch that holds the watermark."""
    transactions: _Count = 0
    segments: list[tuple[_Count, _Count]] = []
    """Ranges of segment numbers, each from its first to one past its last."""


class QuietState(Document):
    """The watermark when the input was last heard from, and the wall clock then."""

    clock: _Time
    since: _Seconds


class Manifest(Document):
    """A miner's root document on a shard. Its other documents are found from here."""

    meaning: dict[str, Any]
    cursors: dict[_Partition, CursorState] = {}
    windows: WindowsState = WindowsState()
    watermark: _Seconds | None = None
    quiet: QuietState | None = None
    missed: _Count = 0
    """Input that expired unread, and that no result has told of."""
    reset_at: _Seconds = 0
    """When a reset last took it back in the input."""
