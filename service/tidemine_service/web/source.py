"""What the HTTP paths answer from: a running pipeline's windows, or a file's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tidemine.miner import Miner
from tidemine.settings import Settings
from tidemine.snapshot import Snapshot
from tidemine_service.pipeline.pipeline import Pipeline
from tidemine_service.queries.runner import QueryRunner
from tidemine_service.telemetry.monitor import Monitor


class Windows(Protocol):
    """The windows that this process holds. Safe on any thread."""

    def snapshot(self, miner: str, key: str | None = None) -> Snapshot | None: ...

    def snapshots(self, miner: str) -> list[Snapshot]: ...

    def keys(self, miner: str) -> list[str | None]: ...

    def window(self, miner: str, key: str | None) -> Snapshot | None: ...

    def partitions(self, miner: str) -> tuple[int, int]:
        """How many of the input's partitions it reads for the miner, and how many there are."""


class Held(NamedTuple):
    """This process's windows, and what runs queries on them."""

    windows: Windows
    runner: QueryRunner


@dataclass(frozen=True)
class Source:
    monitor: Monitor
    held: Callable[[], Held | None]
    """None until the service has reached Kafka."""
    peers: Callable[[], Sequence[str]] = tuple
    """The other instances, as host:port."""
    is_file: bool = False

    @property
    def name(self) -> str:
        return self.monitor.name

    @property
    def miners(self) -> Mapping[str, Settings]:
        return self.monitor.miners


def held_by(pipeline: Pipeline | None) -> Held | None:
    return None if pipeline is None else Held(pipeline.view, pipeline.context.runner)


class FinishedWindows:
    """The windows of miners that take no more transactions."""

    def __init__(self, miners: Mapping[str, Miner]) -> None:
        self._snapshots = {
            name: {key: miner.snapshot(key) for key in miner.keys or [None]} for name, miner in miners.items()
        }

    def snapshot(self, miner: str, key: str | None = None) -> Snapshot | None:
        return self._snapshots[miner].get(key)

    def snapshots(self, miner: str) -> list[Snapshot]:
        return list(self._snapshots[miner].values())

    def keys(self, miner: str) -> list[str | None]:
        return list(self._snapshots[miner])

    window = snapshot

    def partitions(self, miner: str) -> tuple[int, int]:
        return 1, 1
