"""Mines and publishes a miner's timer and batch results, and remembers the last one of each window."""

import sys
import threading
import zlib
from collections.abc import Mapping, Sequence
from functools import lru_cache

import orjson

from tidemine.model.catalogue import Catalogue
from tidemine.result import Result
from tidemine.snapshot import Snapshot
from tidemine_service.checkpoint.documents import reported_name, reported_prefix
from tidemine_service.checkpoint.errors import reading
from tidemine_service.checkpoint.output import Output
from tidemine_service.checkpoint.reported import Reported, checked_reported, decode_reported, encode_reported
from tidemine_service.messages.rendering import changes_between, render
from tidemine_service.queries.responder import Responder
from tidemine_service.queries.runner import lacks_a_side


class Reports:
    """Once it is restored, only the miner's own thread uses it."""

    def __init__(self, name: str, responder: Responder, stop: threading.Event) -> None:
        self._name, self._responder, self._stop = name, responder, stop
        self._settings = responder.config.miners[name].settings
        self._query_checksum = zlib.crc32(repr(self._settings.query).encode())
        self._reported: dict[str | None, bytes] = {}
        self._document_bytes = 0

    def restore(self, documents: Mapping[str, bytes]) -> set[str | None]:
        """Returns the keys that have a result."""
        prefix = reported_prefix(self._name)
        for name, document in documents.items():
            if name.startswith(prefix):
                with reading(name):
                    self._reported[checked_reported(document).key] = document
                self._document_bytes += sys.getsizeof(document)
        return set(self._reported)

    @property
    def nbytes(self) -> int:
        return self._document_bytes + sys.getsizeof(self._reported)

    def publish(self, trigger: str, snapshots: Sequence[Snapshot], missed: int) -> Output:
        """Each snapshot must be of another key. The timer passes over those that it has published."""
        output, due = Output(), list[tuple[Snapshot, Reported]]()
        for snapshot in snapshots:
            last = self._last(snapshot.key)
            if trigger == "timer":
                signature = self._signature(snapshot)
                if signature == last.timed or not (snapshot.transactions or snapshot.key in self._reported):
                    continue
                last.timed = signature
            due.append((snapshot, last))
        outcomes = self._responder.runner.run_all(
            self._name, trigger, [snapshot for snapshot, _ in due], self._settings.query, self._stop
        )
        emptied = {snapshot.key for snapshot, _ in due if not snapshot.transactions}
        results, lasts = list[Result](), list[Reported]()
        for outcome, (_, last) in zip(outcomes, due, strict=True):
            if not isinstance(outcome, Result):
                output.messages.append(self._responder.error(self._name, None, last.key, str(outcome)))
            elif last.lines or last.key in emptied or not lacks_a_side(outcome, self._settings.query):
                results.append(outcome)
                lasts.append(last)
        self._send(trigger, results, lasts, missed, output, emptied)
        return output

    def _send(
        self,
        trigger: str,
        results: list[Result],
        lasts: list[Reported],
        missed: int,
        output: Output,
        emptied: set[str | None],
    ) -> None:
        name, responder, rendered = self._name, self._responder, render(results)
        changes = changes_between([last.patterns for last in lasts], [one.patterns for one in rendered])
        for one, changed, last in zip(rendered, changes, lasts, strict=True):
            parts = responder.result(name, one, trigger, missed, changes=changed)
            output.messages += parts
            # A key that has gone leaves nothing behind, or ever-new keys would fill the topic.
            latest = [] if last.key in emptied and self._settings.per_key else [part for _, part in parts]
            output.messages += responder.latest(name, last.key, latest, last.parts)
            reported = Reported(last.key, last.timed, len(latest), *one.patterns)
            self._remember(last.key, None if last.key in emptied else encode_reported(reported), output)

    def forget(self, keys: Sequence[str | None]) -> Output:
        """Drop the results of windows that have gone, where no timer says that they are empty."""
        output = Output()
        for key in keys:
            output.messages += self._responder.latest(self._name, key, [], self._last(key).parts)
            self._remember(key, None, output)
        return output

    def _last(self, key: str | None) -> Reported:
        document = self._reported.get(key)
        return decode_reported(document) if document else Reported(key, "", 0, b"", b"")

    def _remember(self, key: str | None, document: bytes | None, output: Output) -> None:
        if (before := self._reported.pop(key, None)) is not None:
            self._document_bytes -= sys.getsizeof(before)
        if document is not None:
            self._reported[key] = document
            self._document_bytes += sys.getsizeof(document)
        output.documents[reported_name(self._name, key)] = document

    def _signature(self, snapshot: Snapshot) -> str:
        """Differs whenever the result could. Unlike the snapshot's version, it outlasts a restart."""
        if not snapshot.batches:
            return "empty"
        oldest = snapshot.batches[0].number
        # Weights and the sides of a comparison go by age, so there even an empty new batch counts.
        ages = self._settings.decay < 1 or self._settings.query.recent_batches
        window = (
            oldest,
            snapshot.newest if ages else None,
            snapshot.transactions,
            snapshot.rise,
            snapshot.checksum,
        )
        return f"{window} {self._query_checksum} {_text_checksum(snapshot.catalogue)}"


@lru_cache(maxsize=8)
def _text_checksum(catalogue: Catalogue | None) -> int:
    """A checksum of all but prices and costs, which change no window."""
    if catalogue is None:
        return 0
    texts = {name: catalogue.column(name) for name in catalogue.columns} | {"label": catalogue.labels}
    return zlib.crc32(orjson.dumps(texts, option=orjson.OPT_SORT_KEYS))
