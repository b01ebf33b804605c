"""The state's JSON documents, and the names of all documents."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import orjson
from pydantic import BaseModel, ConfigDict, Field

from tidemine_service.config import Config
from tidemine_service.state.packing import reading
from tidemine_service.state.records import StateError, damaged

SHARD = "shard"
REQUESTS = "requests"

_Count = Annotated[int, Field(ge=0, lt=2**63)]
_Partition = Annotated[int, Field(ge=0, lt=2**31)]
_Seconds = Annotated[float, Field(gt=-1e13, lt=1e13)]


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
    miners: list[str] = []
    """The miners that have a manifest here."""
    per_key_miners: list[str] = []
    """On the global shard, the miners whose state is on the other shards."""
    read_up_to: dict[_Partition, _Count] = {}
    """For each input partition, the offset below which unusable messages have had their dead letters."""


class WaitingRequest(Document):
    value: bytes
    partitions: list[_Partition]
    """The input partitions whose windows have not been searched for its key."""


class RequestsState(Document):
    positions: dict[_Partition, _Count] = {}
    waiting: list[WaitingRequest] = []


class HeldEvent(Document):
    key: bytes | None
    value: bytes | None
    timestamp: Annotated[float, Field(gt=-1e19, lt=1e19)]
    offset: int
    event: bytes | None = None
    """How it was understood, under the standard names."""


class FeedState(Document):
    position: _Count
    latest: _Seconds | None = None
    held: list[HeldEvent] = []
    gathered: _Count = 0
    """How many documents hold the half-gathered transactions."""


class WindowsState(Document):
    span: Annotated[int, Field(ge=1)] | None = None
    newest: Annotated[int, Field(ge=-(2**62), lt=2**62)] | None = None
    """For batches by time, the number of the batch that holds the clock."""
    transactions: _Count = 0
    segments: list[tuple[_Count, _Count]] = []
    """Ranges of segment numbers, each from its first to one past its last."""


class Quiet(Document):
    """The clock when the input was last heard from, and the wall clock then."""

    clock: _Seconds
    since: _Seconds


class Manifest(Document):
    meaning: dict[str, Any]
    feeds: dict[_Partition, FeedState] = {}
    windows: WindowsState = WindowsState()
    clock: _Seconds | None = None
    quiet: Quiet | None = None
    missed: _Count = 0
    """Input that expired unread, and that no result has told of."""


def meaning_of(config: Config, miner: str, input_partitions: int) -> dict[str, Any]:
    """The settings under which a miner's stored rows and offsets make sense."""
    settings = config.miners[miner].settings
    return {
        "input": config.input,
        "algorithm": settings.algorithm,
        "batch_size": settings.batch_size,
        "batch_seconds": settings.batch_seconds,
        "exclude_items": sorted(settings.exclude_items),
        "gather": config.gather and config.gather.model_dump(include={"by", "seconds"}),
        "partitions": input_partitions if settings.per_key else None,
    }


def changed_meaning(miner: str, setting: str, before: Any, now: Any) -> StateError:
    before, now = (orjson.dumps(value).decode().replace("null", "not set") for value in (before, now))
    reset = (
        f"run `tidemine reset {miner}` to discard what it holds, with `--from earliest` to replay the input"
    )
    if setting == "partitions":
        return StateError(
            f"the input topic had {before} partitions and now has {now}, so keys have moved, and miner "
            f"{miner} would split their windows. To go on, run `tidemine reset {miner}`"
        )
    return StateError(
        f"miner {miner} was stored with {setting} {before} and is now configured with {now}, which changes "
        f"what its window means. Change it back, or {reset}"
    )


def check_meaning(miner: str, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    for setting, value in now.items():
        if before.get(setting) != value:
            raise changed_meaning(miner, setting, before.get(setting), value)
