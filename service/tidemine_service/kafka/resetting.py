"""Discards miners' stored state, whatever shape it is in, and says where they go on from."""

import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import NamedTuple, TypeVar

from tidemine.errors import SettingError
from tidemine_service.checkpoint.documents import (
    REQUESTS,
    SHARD,
    CursorState,
    Document,
    Manifest,
    RequestsState,
    ShardState,
    manifest_name,
)
from tidemine_service.checkpoint.errors import StateError
from tidemine_service.checkpoint.meaning import meaning_of
from tidemine_service.checkpoint.output import GLOBAL, Output
from tidemine_service.checkpoint.records import Chunker, Edits, assemble, is_ours, name_of
from tidemine_service.config import Config
from tidemine_service.kafka.connection import open_admin
from tidemine_service.kafka.group import Group
from tidemine_service.kafka.layout import find_layout
from tidemine_service.kafka.offsets import Offsets
from tidemine_service.kafka.rekeying.copier import Copier
from tidemine_service.kafka.store import Store
from tidemine_service.kafka.topics import Topic, ensure_service_topics, find_topics
from tidemine_service.messages.requests import no_such_miner
from tidemine_service.telemetry.monitor import Monitor

D = TypeVar("D", bound=Document)


class Holding(NamedTuple):
    """What is stored of one miner, over all shards."""

    transactions: int | None
    """None if the state is too damaged to say."""
    nbytes: int
    positions: dict[int, int]


def _readable(kind: type[D], records: Mapping[bytes, bytes], name: str) -> D | None:
    with suppress(StateError):
        return kind.read(
            assemble({key: value for key, value in records.items() if name_of(key) == name}), name
        )
    return None


def _records_of(miner: str, records: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    return {key: value for key, value in records.items() if key.startswith(f"{miner}/".encode())}


class Reset:
    """The steps of `tidemine reset`, which asks the user between them."""

    def __init__(self, config: Config, miners: Sequence[str]) -> None:
        self._config, self._miners = config, miners
        with closing(open_admin(config.kafka)) as admin:
            counts = ensure_service_topics(admin, config)
            counts |= find_topics(admin, config.kafka, [Topic(config.key_state_topic, compacted=True)])
            self.layout = find_layout(admin, config, counts)
        self._partitions = range(self.layout.partitions)
        self._request_partitions = range(counts[config.requests_topic])
        self._key_shards = range(counts.get(config.key_state_topic, 0))

    def wait_until_stopped(self) -> None:
        with closing(open_admin(self._config.kafka)) as admin:
            group = Group(admin, self._config)
            if running := group.lasting(group.members):
                raise SettingError(f"stop every instance of {self._config.name} first; these run: {running}")

    def catch_up(self) -> None:
        """Rekey all that the inputs hold, so that a time or their end has a place in the rekeyed topic."""
        config = self._config
        if self.layout.is_rekeyed:
            with closing(Offsets(config, isolation="read_committed")) as offsets:
                ends = offsets.input_ends()
            with closing(Copier(config, self.layout, Monitor(config.name, {}), is_reset=True)) as copier:
                copier.step()
                while any(copier.positions.get(place, 0) < end for place, end in ends.items()):
                    copier.step()

    def holdings(self) -> dict[str, Holding]:
        found = dict.fromkeys(self._miners, Holding(0, 0, {}))
        for shard in (GLOBAL, *self._key_shards):
            with closing(Store(self._config, shard)) as store:
                records = store.take_over(threading.Event())
            for miner, (transactions, nbytes, positions) in found.items():
                own = _records_of(miner, records)
                if manifest := _readable(Manifest, own, manifest_name(miner)):
                    positions = positions | {p: cursor.position for p, cursor in manifest.cursors.items()}
                    transactions = (
                        None if transactions is None else transactions + manifest.windows.transactions
                    )
                elif own:
                    transactions = None
                found[miner] = Holding(transactions, nbytes + sum(map(len, own.values())), positions)
        for miner, holding in found.items():
            if miner not in self._config.miners and not holding.nbytes:
                raise SettingError(no_such_miner(miner, self._config.miners))
        return found

    def starts(self, start: str | float | None, holding: Holding) -> dict[int, int]:
        """Input offsets: "earliest", "latest", those of a time, or for None where the miner had got to."""
        topic, partitions, shifted = self.layout.topic, self._partitions, self.layout.positions
        with closing(Offsets(self._config)) as offsets:
            earliest, ends = (
                shifted(offsets.beginnings(topic, partitions)),
                shifted(offsets.ends(topic, partitions)),
            )
            if isinstance(start, str):
                return {"earliest": earliest, "latest": ends}[start]
            if start is not None:
                return shifted(offsets.at_time(topic, partitions, start))
            reached = shifted(offsets.committed(topic, partitions)) | holding.positions
        return {
            p: reached[p] if earliest[p] <= reached.get(p, -1) <= ends[p] else earliest[p] for p in partitions
        }

    def apply(self, starts: Mapping[str, Mapping[int, int]]) -> None:
        """One transaction for each shard. If it is interrupted, running it again finishes it."""
        config = self._config
        if set(self._miners) & set(config.per_key_miners) and len(self._partitions) > len(self._key_shards):
            with closing(open_admin(config.kafka)) as admin:
                admin.create_partitions({config.key_state_topic: len(self._partitions)})
            self._key_shards = self._partitions
        for shard in (*self._key_shards, GLOBAL):
            with closing(Store(config, shard)) as store:
                records = store.take_over(threading.Event())
                written: dict[bytes, bytes | None] = {
                    key: None for key in records if not is_ours(records[key])
                }
                for miner in self._miners:
                    written |= dict.fromkeys(_records_of(miner, records))
                edits = self._edits(shard, records, starts)
                written |= Chunker(records, config.kafka.max_message_bytes).records(edits)
                written.pop(b"", None)
                store.commit_records(list(written.items()), Output())

    def _edits(
        self, shard: int, records: Mapping[bytes, bytes], starts: Mapping[str, Mapping[int, int]]
    ) -> Edits:
        config = self._config
        belong = config.global_miners if shard == GLOBAL else config.per_key_miners
        partitions = [p for p in self._partitions if shard in (GLOBAL, p)]
        fresh = [miner for miner in self._miners if miner in belong and partitions]
        with closing(Offsets(config)) as offsets:
            ends = self.layout.positions(offsets.ends(self.layout.topic, self._partitions))
            blank, no_requests = ShardState(), RequestsState()
            if records or offsets.had_state(shard, self.layout.topic):
                # Should these be lost, no other miner starts empty unasked, and no request is answered twice.
                blank.miners = belong
                no_requests.positions = offsets.ends(config.requests_topic, self._request_partitions)
        state = _readable(ShardState, records, SHARD) or blank
        state.miners = sorted({*state.miners} - {*self._miners} | {*fresh})
        state.per_key_miners = sorted({*state.per_key_miners} - {*self._miners})
        state.read_up_to = {p: offset for p, offset in state.read_up_to.items() if offset <= ends.get(p, -1)}
        requests = _readable(RequestsState, records, REQUESTS) or no_requests
        edits: Edits = {SHARD: state.encode(), REQUESTS: requests.encode()}
        for miner in fresh:
            cursors = {p: CursorState(position=starts[miner][p]) for p in partitions}
            before = _readable(Manifest, records, manifest_name(miner))
            reached = {p: cursor.position for p, cursor in before.cursors.items()} if before else ends
            goes_back = any(starts[miner][p] < reached.get(p, 0) for p in partitions)
            reset_at = time.time() if goes_back else before.reset_at if before else 0
            manifest = Manifest(
                meaning=meaning_of(self.layout.for_pipeline(config), miner, len(self._partitions)),
                cursors=cursors,
                reset_at=reset_at,
            )
            edits[manifest_name(miner)] = manifest.encode()
        return edits
