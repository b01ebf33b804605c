"""Each miner's catalogue while the service runs: its file, with `catalogue_topic` laid over it."""

import math
from collections import deque

import orjson

from tidemine.errors import InputError, TidemineError
from tidemine.events import strip_registry_header
from tidemine.files import read_catalogue
from tidemine.model.catalogue import Row, checked_row, item_name
from tidemine.model.live_catalogue import LiveCatalogue
from tidemine_service.clock import Clock
from tidemine_service.config import Config
from tidemine_service.ingest.events import RejectedRecord
from tidemine_service.ingest.keys import key_text
from tidemine_service.ingest.records import Record, Records
from tidemine_service.telemetry.logs import log

_MOST_REJECTED = 10_000
_MOST_CHANGES = 1_000_000
"""Past this many changes of rows, the older half of the earlier prices is forgotten."""


class Catalogues:
    def __init__(self, config: Config, clock: Clock) -> None:
        self._config, self._clock = config, clock
        files = {name: miner.settings.catalogue for name, miner in config.miners.items()}
        self.live = {name: LiveCatalogue(file) for name, file in files.items()}
        self._file_rows = {name: {} if file is None else file.rows for name, file in files.items()}
        self._topic_rows: dict[str, Row] = {}
        self._changed_at: list[float] = []
        self.rejected: deque[tuple[int, RejectedRecord]] = deque(maxlen=_MOST_REJECTED)
        """The latest unusable records, with their partitions. The global shard makes their dead letters."""

    def read(self, partition: int, records: Records) -> None:
        """A row holds from its record's time on. A tombstone leaves the item its row in the file, if any."""
        for record in map(records.__getitem__, range(len(records))):
            try:
                item, row = _decoded(record)
            except orjson.JSONDecodeError:
                self.rejected.append((partition, RejectedRecord(record, "not_json", "a row must be JSON")))
            except TidemineError as error:
                self.rejected.append((partition, RejectedRecord(record, "schema", str(error))))
            else:
                self._change(item, row, record.timestamp / 1000 if record.timestamp >= 0 else -math.inf)

    def _change(self, item: str, row: Row | None, since: float) -> None:
        if (before := self._topic_rows.pop(item, None)) is not None and before != row:
            self._changed_at.append(since)
        if row is not None:
            self._topic_rows[item] = row
        if row != before:
            for name, live in self.live.items():
                live.update({item: self._row(name, item)}, since)
        if len(self._changed_at) > _MOST_CHANGES:
            self._forget_oldest()

    def _row(self, miner: str, item: str) -> Row | None:
        return {**self._file_rows[miner].get(item, {}), **self._topic_rows.get(item, {})} or None

    def _forget_oldest(self) -> None:
        self._changed_at = sorted(self._changed_at)[_MOST_CHANGES // 2 :]
        log.warning("old_prices_forgotten", before=self._changed_at[0])
        for live in self.live.values():
            live.forget_before(self._changed_at[0])

    def reload_files(self) -> None:
        """Their new prices hold from now on. A file that cannot be read leaves its miner as it was."""
        now = self._clock.wall()
        for name, miner in self._config.miners.items():
            if miner.catalogue_path is None:
                continue
            try:
                rows = read_catalogue(miner.catalogue_path).rows
            except (TidemineError, OSError) as error:
                log.error("catalogue_unreadable", miner=name, error=str(error))
                continue
            before, self._file_rows[name] = self._file_rows[name], rows
            changed = [item for item in before.keys() | rows.keys() if before.get(item) != rows.get(item)]
            self.live[name].update({item: self._row(name, item) for item in changed}, now)
            log.info("catalogue_reloaded", miner=name, items=len(rows), changed=len(changed))


def _decoded(record: Record) -> tuple[str, Row | None]:
    if not record.key:
        raise InputError("a row of the catalogue needs its item as the message's key")
    item = item_name(key_text(record.key))
    row = None if record.value is None else orjson.loads(strip_registry_header(record.value))
    return item, None if row is None else checked_row(item, row)
