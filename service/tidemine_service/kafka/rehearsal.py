"""Restores the stored state as the service would, but fences no one and commits nothing."""

import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field

from tidemine_service.checkpoint.documents import SHARD, Manifest, ShardState, manifest_name
from tidemine_service.checkpoint.output import GLOBAL, Output
from tidemine_service.checkpoint.records import assemble
from tidemine_service.config import Config
from tidemine_service.kafka.layout import Layout
from tidemine_service.kafka.offsets import Offsets, state_partition, truncated
from tidemine_service.kafka.restoring import restore_shard
from tidemine_service.kafka.store import read_state
from tidemine_service.pipeline.context import Context
from tidemine_service.telemetry.monitor import Monitor


class _NoSink:
    is_behind = False

    def commit(self, output: Output) -> None:
        pass


@dataclass
class Rehearsal:
    """What the next start will find. The counts are of transactions, by miner."""

    stored: Counter[str] = field(default_factory=Counter)
    kept: Counter[str] = field(default_factory=Counter)
    expired: int = 0
    """Offsets that have left the input unread."""
    nbytes: int = 0
    """The memory of the largest shard's windows."""

    def losses(self, config: Config) -> Iterator[str]:
        for miner, stored in self.stored.items():
            if miner not in config.miners:
                yield (
                    f"{miner} is stored, with {stored:,} transactions, but not configured. They stay "
                    f"unused until it comes back or `tidemine reset {miner}` deletes them"
                )
            elif (kept := self.kept[miner]) < stored:
                yield f"{miner} will drop {stored - kept:,} of its {stored:,} transactions for good"
        for miner in config.miners if self.stored else ():
            if miner not in self.stored:
                yield (
                    f"{miner} is new, and will start empty where the others are. To give it the history, "
                    f"run `tidemine reset {miner} --from earliest`"
                )
        if self.expired:
            yield f"{self.expired:,} offsets have expired from the input unread, and will be missed"


def rehearse(config: Config, layout: Layout, partitions: Mapping[str, int]) -> Rehearsal:
    """`partitions` counts those of the topics that exist. Raises what the service's own restore would."""
    rehearsal, monitor = Rehearsal(), Monitor(config.name, config.miner_settings)
    context = Context(layout.for_pipeline(config), monitor, layout.partitions)
    positions: dict[int, int] = {}
    with closing(context.runner), closing(Offsets(config, partitions)) as offsets:
        for number in (GLOBAL, *range(partitions.get(config.key_state_topic, layout.partitions))):
            place = state_partition(config, number)
            records = (
                read_state(config, place, threading.Event(), is_fenced=False)
                if place.topic in partitions
                else {}
            )
            is_used = number == GLOBAL or (bool(config.per_key_miners) and number < layout.partitions)
            if not is_used or not (records or offsets.had_state(number, layout.topic)):
                rehearsal.stored.update(_stored(assemble(records)))
                continue
            with closing(restore_shard(context, layout, number, dict(records), _NoSink(), offsets)) as shard:
                rehearsal.stored.update(_stored(assemble(records)))
                rehearsal.kept.update({name: part.stream.transactions for name, part in shard.miners.items()})
                rehearsal.nbytes = max(rehearsal.nbytes, sum(part.nbytes for part in shard.miners.values()))
                for part in shard.miners.values():
                    for partition, cursor in part.cursors.items():
                        positions[partition] = min(cursor.position, positions.get(partition, cursor.position))
        beginnings, ends = (
            layout.positions(look(layout.topic, positions)) for look in (offsets.beginnings, offsets.ends)
        )
    for partition, position in positions.items():
        if position > ends[partition]:
            raise truncated(layout.topic, partition, ends[partition], position)
        rehearsal.expired += max(0, beginnings[partition] - position)
    return rehearsal


def _stored(documents: Mapping[str, bytes]) -> dict[str, int]:
    miners = ShardState.read(documents, SHARD).miners if documents else []
    return {name: Manifest.read(documents, manifest_name(name)).windows.transactions for name in miners}
